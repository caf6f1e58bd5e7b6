; Every record that a pexe has, in the form in which it is read back.
target datalayout = "e-p:32:32-i64:64"
target triple = "unknown-unknown-nacl"

@text = internal constant [3 x i8] c"hi\00", align 1
@0 = internal global [100 x i8] zeroinitializer, align 16
@early = internal global i32 add (i32 ptrtoint (ptr @late to i32), i32 -4)
@late = internal constant <{ [1 x i8], i32, [2 x i8] }> <{ [1 x i8] c"x", i32 ptrtoint (ptr @1 to i32), [2 x i8] zeroinitializer }>, align 4

declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
declare void @llvm.memset.p0.i32(ptr, i8, i32, i1)
declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)
declare i16 @llvm.nacl.atomic.cmpxchg.i16(ptr, i16, i16, i32, i32)

define internal i64 @1(i64 %a, i32 %b) {
entry:
  %c = zext i32 %b to i64
  %d = sdiv i64 %a, %c
  %e = xor i64 %d, -9223372036854775808
  %f = ashr i64 %e, 3
  %g = icmp slt i64 %f, 0
  %h = and i1 %g, true
  %i = select i1 %h, i64 %f, i64 undef
  switch i64 %i, label %other [ i64 -1, label %join
                                i64 4294967296, label %join ]
other:
  unreachable
join:
  %j = phi i64 [ %a, %entry ], [ %a, %entry ]
  ret i64 %j
}

define internal <4 x float> @lanes(<4 x float> %v, <8 x i1> %m, double %x) {
entry:
  %a = fptrunc double %x to float
  %b = frem float %a, 0x7FF8000020000000
  %c = insertelement <4 x float> undef, float %b, i32 3
  %d = fcmp uge <4 x float> %c, %v
  %e = select <4 x i1> %d, <4 x float> %c, <4 x float> %v
  %f = bitcast <8 x i1> %m to i8
  %g = extractelement <4 x float> %e, i32 0
  %h = fsub double -0.0, %x
  store <4 x float> %e, ptr @0, align 4
  store double %h, ptr @0, align 8
  ret <4 x float> %e
}

define void @_start(i32 %info) {
entry:
  br label %loop
body:
  %twice = mul i32 %n, 2
  %space = alloca i8, i32 %twice, align 8
  %0 = ptrtoint ptr %space to i32
  %1 = inttoptr i32 %n to ptr
  store i32 %0, ptr %1, align 1
  call void @llvm.memcpy.p0.p0.i32(ptr %space, ptr @text, i32 3, i1 false)
  call void @llvm.memset.p0.i32(ptr inttoptr (i32 65536 to ptr), i8 0, i32 %twice, i1 true)
  br label %loop
loop:
  %n = phi i32 [ ptrtoint (ptr @text to i32), %entry ], [ %next, %body ]
  %next = add i32 %n, 1
  %2 = inttoptr i32 %info to ptr
  %more = tail call i32 %2(i32 %next, float 1.5)
  %again = icmp ne i32 %more, 0
  br i1 %again, label %body, label %done
done:
  %mark = call ptr @llvm.stacksave.p0()
  call void @llvm.stackrestore.p0(ptr %mark)
  %old = call i16 @llvm.nacl.atomic.cmpxchg.i16(ptr @0, i16 1, i16 2, i32 6, i32 3)
  call void @1()
  %byte = load i8, ptr null, align 1
  ret void
}
