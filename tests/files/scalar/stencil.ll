; a[y * pitch + x] and the elements to its right and below it.
target triple = "nvptx64-nvidia-cuda"

define float @f(ptr %a, i32 %x, i32 %y, i32 %pitch) {
  %row = mul nsw i32 %y, %pitch
  %i = add nsw i32 %row, %x
  %i.wide = sext i32 %i to i64
  %centre.at = getelementptr inbounds float, ptr %a, i64 %i.wide
  %centre = load float, ptr %centre.at
  %j = add nsw i32 %i, 1
  %j.wide = sext i32 %j to i64
  %right.at = getelementptr inbounds float, ptr %a, i64 %j.wide
  %right = load float, ptr %right.at
  %y1 = add nsw i32 %y, 1
  %row1 = mul nsw i32 %y1, %pitch
  %k = add nsw i32 %row1, %x
  %k.wide = sext i32 %k to i64
  %below.at = getelementptr inbounds float, ptr %a, i64 %k.wide
  %below = load float, ptr %below.at
  %s = fadd float %centre, %right
  %r = fadd float %s, %below
  ret float %r
}
