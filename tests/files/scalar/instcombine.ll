; Two shifts make a rotation. Adding zero to a float stays, as -0.0 + 0.0 is 0.0.
target triple = "nvptx64-nvidia-cuda"

define i32 @rotate(i32 %x) {
  %high = shl i32 %x, 5
  %low = lshr i32 %x, 27
  %r = or i32 %high, %low
  ret i32 %r
}

define i32 @powers(i32 %x) {
  %scaled = mul i32 %x, 8
  %r = urem i32 %scaled, 64
  ret i32 %r
}

define float @zeros(float %x) {
  %same = fadd float %x, -0.0
  %r = fadd float %same, 0.0
  ret float %r
}
