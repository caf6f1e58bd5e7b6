; A loop that tests at its top, indexes an array by its counter, and gives the counter back.
target triple = "x86_64-unknown-linux-gnu"

define i32 @clear(ptr %a, i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %row = mul nsw i32 %i, 3
  %wide = sext i32 %row to i64
  %at = getelementptr inbounds float, ptr %a, i64 %wide
  store float 0.0, ptr %at
  %next = add nsw i32 %i, 1
  br label %test
done:
  ret i32 %i
}
