#version 450
layout(local_size_x = 16) in;
layout(binding = 1) writeonly buffer To { uint to[]; };
layout(binding = 2) uniform sampler2D picture;
layout(push_constant) uniform Push { uint count, add; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    vec3 texel = textureLod(picture, (vec2(i % 8, i / 8) + 0.25) / 8, 0).rgb;
    if (i < count) to[i] = uint(dot(texel, vec3(54, 183, 18))) + add;
}
