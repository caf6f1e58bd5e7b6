; @clamp becomes a select. The load in @guarded could fault, so it keeps its branch.
target triple = "nvptx64-nvidia-cuda"

define i32 @clamp(i32 %x) {
entry:
  %low = icmp slt i32 %x, 0
  br i1 %low, label %negate, label %done
negate:
  %y = sub i32 0, %x
  br label %done
done:
  %r = phi i32 [ %y, %negate ], [ %x, %entry ]
  ret i32 %r
}

define i32 @guarded(ptr %p, i1 %there) {
entry:
  br i1 %there, label %forward, label %done
forward:
  br label %read
read:
  %x = load i32, ptr %p
  br label %done
done:
  %r = phi i32 [ %x, %read ], [ 0, %entry ]
  ret i32 %r
}
