target triple = "nvptx64-nvidia-cuda"

define void @f(ptr %start, i32 %n, i32 %row, i64 %far) {
entry:
  %limit = zext nneg i32 %n to i64
  %wide = zext nneg i32 %row to i64
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %p = phi ptr [ %start, %entry ], [ %q, %loop ]
  %q = getelementptr inbounds i8, ptr %p, i64 64
  %after = icmp ugt i64 %i, %wide
  %beyond = icmp ugt i64 %i, %far
  %masked = or i1 %after, %beyond
  store i1 %masked, ptr %q
  %next = add nuw nsw i64 %i, 64
  %more = icmp ult i64 %next, %limit
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
