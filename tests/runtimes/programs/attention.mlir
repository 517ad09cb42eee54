// Attention over 384 tokens. Its two projections need not wait for each other.
!tokens = tensor<384x128xf32>
!scores = tensor<384x384xf32>

func.func @main(%x: !tokens, %key: tensor<128x384xf32>, %weights: tensor<128x64xf32>)
    -> tensor<384x64xf32> {
  %zero = arith.constant 0.0 : f32
  %square = tensor.empty() : !scores
  %narrow = tensor.empty() : tensor<384x64xf32>
  %square_zeros = linalg.fill ins(%zero : f32) outs(%square : !scores) -> !scores
  %narrow_zeros = linalg.fill ins(%zero : f32) outs(%narrow : tensor<384x64xf32>) -> tensor<384x64xf32>

  %scores = linalg.matmul ins(%x, %key : !tokens, tensor<128x384xf32>)
      outs(%square_zeros : !scores) -> !scores
  %shares = linalg.softmax dimension(1) ins(%scores : !scores) outs(%square : !scores) -> !scores
  %values = linalg.matmul ins(%x, %weights : !tokens, tensor<128x64xf32>)
      outs(%narrow_zeros : tensor<384x64xf32>) -> tensor<384x64xf32>
  %mixed = linalg.matmul ins(%shares, %values : !scores, tensor<384x64xf32>)
      outs(%narrow_zeros : tensor<384x64xf32>) -> tensor<384x64xf32>
  return %mixed : tensor<384x64xf32>
}
