#version 450
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer From { uint from[]; };
layout(binding = 1) writeonly buffer To { uint to[]; };
layout(push_constant) uniform Push { uint count, add; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) to[i] = 3 * from[i] + add;
}
