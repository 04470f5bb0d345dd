#version 450
layout(local_size_x = 16) in;
layout(binding = 3) buffer Words { uint words[]; } table[4];
layout(push_constant) uniform Push { uint count, add; layout(offset = 24) uint from; uint to; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) table[to].words[i] = 3 * table[from].words[i] + add;
}
