; The sum is known from the count of turns, so the loop goes.
target triple = "x86_64-unknown-linux-gnu"

define i32 @triple(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %larger, %loop ]
  %larger = add i32 %sum, 3
  %next = add nuw i32 %i, 1
  %more = icmp ne i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %larger
}
