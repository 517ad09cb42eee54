// How well each token's row matches the newest one. A workgroup for each token.
#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform Step { uint tokens; };
layout(binding = 0) buffer Memory { float scores[1024]; float rows[][64]; };

shared float products[64];

void main() {
  const uint token = gl_WorkGroupID.x;
  const uint column = gl_LocalInvocationID.x;
  products[column] = rows[token][column] * rows[tokens - 1][column];
  barrier();
  if (column != 0) return;
  float sum = 0;
  for (uint i = 0; i < 64; ++i) sum += products[i];
  scores[token] = exp(sum / 8);
}
