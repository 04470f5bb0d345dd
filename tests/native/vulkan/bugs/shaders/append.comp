#version 450
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer From { uint from[]; };
layout(binding = 1) buffer To { uint used, items[]; };
layout(push_constant) uniform Push { uint count, add; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) items[atomicAdd(used, 1)] = from[i] + add;
}
