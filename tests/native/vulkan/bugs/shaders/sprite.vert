#version 450
// Each instance is a triangle in one of 8 x 8 cells. Its word gives the cell and the colour.
layout(location = 0) in uint word;
layout(location = 0) flat out vec4 colour;

void main() {
    vec2 corner = vec2(word % 8, word / 8 % 8) + vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
    gl_Position = vec4(corner / 4 - 1, 0, 1);
    colour = unpackUnorm4x8((word + 1) * 2654435761u);
}
