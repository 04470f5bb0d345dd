#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 16) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(buffer_reference, buffer_reference_align = 8, std430) buffer Table { uvec2 first; };
layout(push_constant) uniform Push { uint count, add; Table from; Words to; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) to.words[i] = Words(from.first).words[i] + add;
}
