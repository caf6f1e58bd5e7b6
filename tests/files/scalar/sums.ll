; The first product keeps its flag when the constant moves out, and the second cannot. The index is into shared memory.
target triple = "nvptx64-nvidia-cuda"

define i32 @f(ptr addrspace(3) %shared, i32 %x, i32 %y) {
  %a = add nuw i32 %x, 3
  %kept = mul nuw i32 %a, 5
  %b = add nsw i32 %y, 3
  %lost = mul nsw i32 %b, 5
  %c = add i32 %x, 7
  %index = zext i32 %c to i64
  %at = getelementptr inbounds i32, ptr addrspace(3) %shared, i64 %index
  store i32 %kept, ptr addrspace(3) %at
  ret i32 %lost
}
