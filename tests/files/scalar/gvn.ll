; The second sum and the load are known. The merged sum keeps only the flag that both had.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(ptr %p, i32 %a, i32 %b) {
  %first = add nuw nsw i32 %a, %b
  store i32 %first, ptr %p
  %second = add nsw i32 %b, %a
  %stored = load i32, ptr %p
  %r = mul i32 %second, %stored
  ret i32 %r
}
