// The next token's row, from the mean of all rows by their scores. One workgroup.
#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform Step { uint tokens; };
layout(binding = 0) buffer Memory { float scores[1024]; float rows[][64]; };

void main() {
  const uint column = gl_LocalInvocationID.x;
  float sum = 0;
  float weight = 0;
  for (uint token = 0; token < tokens; ++token) {
    sum += scores[token] * rows[token][column];
    weight += scores[token];
  }
  rows[tokens][column] = sin(3 * sum / weight + column);
}
