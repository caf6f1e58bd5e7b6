; What LLVM 14 took, and LLVM 22 spells another way.
target triple = "nvptx64-nvidia-cuda"

%node = type { %node*, i32 }
@first = addrspace(1) global %node zeroinitializer
@second = global i32* getelementptr (%node, %node* addrspacecast (%node addrspace(1)* @first to %node*), i32 0, i32 1)

declare void @llvm.lifetime.start.p0i8(i64, i8* nocapture) argmemonly nounwind
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)
declare i32 @pure(i32* nocapture readonly) readonly argmemonly

define void @kernel(%node* byval(%node) %given, i64* %out, i1 %which) {
entry:
  %copy = alloca %node
  %bytes = bitcast %node* %copy to i8*
  %source = bitcast %node* %given to i8*
  call void @llvm.lifetime.start.p0i8(i64 16, i8* %bytes)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* %source, i64 16, i1 false)
  store i64 lshr (i64 ptrtoint (i32** @second to i64), i64 3), i64* %out
  %old = atomicrmw add i64* %out, i64 1 monotonic
  call void asm "// $0", "=*m"(i64* elementtype(i64) %out)
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (%node*, i64*, i1)* @kernel, !"kernel", i32 1, !"maxntidy", i32 8, !"minctasm", i32 2}
