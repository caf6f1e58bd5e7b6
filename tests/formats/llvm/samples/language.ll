; A little of everything in LLVM 22's language.
source_filename = "la\22ng\5Cuage.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
module asm "nop"

%pair = type { i32, %"odd name" }
%"odd name" = type <{ i8, [2 x <3 x half>] }>
%0 = type { ptr addrspace(3) }
%hidden = type opaque
$group = comdat largest

@0 = private unnamed_addr constant [4 x i8] c"a\00\FF\22"
@floats = global { half, bfloat, float, double, x86_fp80, fp128, ppc_fp128 } { half 0xH7E01, bfloat 0xR8001, float 0x7FF4000000000000, double -1.5e-300, x86_fp80 0xK4000C000000000000001, fp128 0xL00000000000000013FFF000000000002, ppc_fp128 0xM3FF00000000000003C80000000000000 }
@wide = global [3 x i200] [i200 -1, i200 1267650600228229401496703205376, i200 poison]
@least = global i64 -9223372036854775808
@group = weak_odr hidden thread_local(initialexec) addrspace(1) global %0 zeroinitializer, section "s", partition "p", code_model "large", no_sanitize_address, comdat, align 64, !note !0 #1
@elsewhere = extern_weak externally_initialized global %hidden
@"fl\C3\A4che" = dso_local global i64 sub (i64 ptrtoint (ptr getelementptr inbounds nuw inrange(-4, 8) (i8, ptr @wide, i64 4) to i64), i64 ptrtoaddr (ptr @later to i64))
@later = global [3 x ptr] [ptr blockaddress(@flow, %two), ptr addrspacecast (ptr addrspace(1) @group to ptr), ptr no_cfi @flow]
@signed = global ptr ptrauth (ptr @least, i32 2, i64 7)
@other = protected alias i8, getelementptr (i8, ptr @least, i64 1)
@chosen = ifunc void (), ptr @resolve
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @resolve, ptr null }]

declare !note !0 i32 @personality(...)
declare noalias noundef dereferenceable_or_null(8) ptr @allocate(i64 range(i64 1, -1), i64 allocalign) allockind("alloc,zeroed") allocsize(0) memory(inaccessiblemem: readwrite, errnomem: write)
declare nofpclass(nan ninf pzero) float @classes(ptr captures(address_is_null, ret: address, provenance) initializes((0, 4), (8, 12)), i128 range(i128 -5, 36893488147419103232)) vscale_range(2, 4) uwtable(sync)
declare cc 300 target("spirv.Image", float, 1, 0) @image(ptr byval(%pair) align 8)

define internal ptr @resolve() prefix i32 7 prologue i8 -112 {
  ret ptr dso_local_equivalent @flow
}

define fastcc i32 @flow(i32 %n, ptr %"the target") local_unnamed_addr #0 section "t" align 16 gc "shadow-stack" {
  switch i32 %n, label %one [
    i32 -1, label %two
    i32 7, label %two
  ]
one:
  %count = phi i32 [ 0, %0 ], [ %next, %one ]
  %next = add nuw nsw i32 %count, 1
  indirectbr ptr %"the target", [label %one, label %two]
two:
  callbr void asm sideeffect inteldialect "jmp $0", "!i"() to label %1 [label %2]
1:
  unreachable
2:
  %3 = musttail call fastcc i32 @flow(i32 0, ptr null)
  ret i32 %3
}

define void @compute(<4 x i32> %v, float %x, ptr %p, <vscale x 2 x i64> %s, ...) {
  %slot = alloca %pair, i64 3, align 32
  %high = alloca i8, addrspace(5)
  %a = lshr exact <4 x i32> %v, splat (i32 3)
  %b = or disjoint <4 x i32> %a, <i32 1, i32 undef, i32 0, i32 4>
  %c = shufflevector <4 x i32> %a, <4 x i32> %b, <3 x i32> <i32 7, i32 poison, i32 0>
  %d = extractelement <3 x i32> %c, i8 1
  %e = insertelement <4 x i32> %v, i32 %d, i64 2
  %f = icmp samesign ult <4 x i32> %e, %a
  %g = trunc nuw i32 %d to i3
  %h = uitofp nneg i3 %g to float
  %i = fneg nnan nsz float %h
  %j = fdiv fast float %i, %x, !fpmath !1
  %k = fcmp ninf une float %j, 0x3FB99999A0000000
  %l = select contract i1 %k, float %j, float -0.0
  %m = fpext afn float %l to double
  %n = freeze double %m
  %o = add <vscale x 2 x i64> %s, splat (i64 5)
  %q = getelementptr nusw %pair, ptr %slot, <4 x i32> %v, i32 1, i32 1
  %r = load atomic volatile i32, ptr %p syncscope("block") acquire, align 4, !range !2
  store atomic i32 %r, ptr %p syncscope("singlethread") release, align 8
  %t = cmpxchg weak volatile ptr %p, i32 1, i32 %r acq_rel monotonic, align 16
  %u = extractvalue { i32, i1 } %t, 0
  %w = insertvalue { i32, i1 } %t, i1 true, 1
  %y = atomicrmw fmaximum ptr %p, float %l seq_cst
  fence syncscope("device") acquire
  %z = va_arg ptr %p, i16
  %fused = tail call reassoc float @llvm.fma.f32(float %x, float %x, float %y) [ "tag"(i32 %u, metadata !"text") ]
  ret void
}

define void @throws() personality ptr @personality {
  invoke void @throws() [ "deopt"() ] to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @least filter [1 x ptr] [ptr @wide]
  resume { ptr, i32 } %caught
done:
  ret void
}

define void @funclets() personality ptr @personality {
  invoke void @funclets() to label %done unwind label %switch
switch:
  %within = catchswitch within none [label %handler] unwind label %clean
handler:
  %catch = catchpad within %within [ptr null, i32 64]
  catchret from %catch to label %done
clean:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
done:
  ret void
}

attributes #0 = { alignstack=16 nounwind "key"="va\22lue" "bare" }
attributes #1 = { "bss-section"="b" }

!named\20list = !{!0, !3}
!0 = !{null, !"te\00xt", ptr @flow, !{}}
!1 = !{float 2.5}
!2 = !{i32 0, i32 5}
!3 = distinct !{!3, !4, !5, !6, !7}
!4 = !GenericDINode(tag: DW_TAG_entry_point, header: "h", operands: {!0, null})
!5 = !DIEnumerator(name: "big", value: 340282366920938463463374607431768211455, isUnsigned: true)
!6 = !DISubrange(count: -1, lowerBound: -5)
!7 = !DIExpression(DW_OP_LLVM_convert, 16, DW_ATE_signed, DW_OP_plus_uconst, 3, DW_OP_LLVM_fragment, 0, 8)
