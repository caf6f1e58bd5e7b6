// A use of each kind of OpenCL builtin.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#pragma OPENCL EXTENSION cl_khr_mipmap_image : enable
#pragma OPENCL EXTENSION cl_khr_gl_msaa_sharing : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

kernel void atomics(global int *p, global atomic_int *a, global atomic_float *f, global atomic_uint *u,
                    global atomic_flag *flag, global long *l) {
  p[0] = atomic_inc(p) + atomic_add(p, 1) + atomic_cmpxchg(p, 1, 2) + atom_add(l, 2) + atomic_load(a);
  atomic_store_explicit(a, 1, memory_order_release, memory_scope_work_group);
  int expected = p[9];
  p[1] = atomic_compare_exchange_strong(a, &expected, 3);
  p[2] = atomic_compare_exchange_weak_explicit(a, &expected, 3, memory_order_acquire, memory_order_relaxed);
  p[3] = atomic_fetch_min(u, 3) + atomic_exchange(f, 1.f) + atomic_flag_test_and_set(flag);
  atomic_init(a, 3);
  atomic_flag_clear(flag);
  barrier(CLK_LOCAL_MEM_FENCE);
  work_group_barrier(CLK_GLOBAL_MEM_FENCE | CLK_IMAGE_MEM_FENCE, memory_scope_device);
  mem_fence(CLK_GLOBAL_MEM_FENCE);
  read_mem_fence(CLK_LOCAL_MEM_FENCE);
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
}

kernel void groups(global int *p, global float *f, local float *l, global uint *u) {
  p[0] = work_group_all(p[1]) + sub_group_any(p[2]) + work_group_broadcast(p[1], 1, 2) + sub_group_broadcast(p[1], 2);
  f[0] = work_group_broadcast(f[1], 1) + sub_group_scan_exclusive_min(f[3]);
  u[0] = work_group_scan_inclusive_max(u[1]) + work_group_reduce_add(p[1]) + sub_group_shuffle_up(p[1], 2);
  p[1] = sub_group_non_uniform_reduce_logical_and(p[3]) + sub_group_non_uniform_scan_inclusive_mul(p[3]);
  p[2] = sub_group_elect() + sub_group_clustered_reduce_max(u[1], 4) + sub_group_ballot_bit_count(sub_group_ballot(p[0]));
  event_t event = async_work_group_copy(l, f, 4, 0);
  wait_group_events(1, &event);
  prefetch(f, 3);
  u[1] = get_work_dim() + get_sub_group_size() + get_max_sub_group_size() + get_num_sub_groups() + get_sub_group_id();
  u[2] = get_sub_group_local_id() + get_global_linear_id() + get_local_linear_id() + get_enqueued_local_size(1);
  u[3] = get_global_offset(0) + get_num_groups(p[0]) + get_global_size(2) + get_sub_group_lt_mask().x;
  u[4] = get_fence((int *)p) + *to_global((int *)p);
}

kernel void arithmetic(global float4 *v, global int4 *i, global uint4 *u, global float *f, global half *h,
                       global int *p, global uchar *c) {
  v[0] = fmax(v[1], 1.f) + clamp(v[2], 0.f, 1.f) + max(v[3], v[0]) + step(1.f, v[0]) + mix(v[0], v[1], .5f);
  v[1] = ldexp(v[0], 2) + select(v[0], v[1], u[0]) + shuffle(v[0], u[0]) + shuffle2(v[0], v[1], u[0]);
  v[2] = frexp(v[0], i) + nan(u[0]) + fract(v[0], v) + native_sin(v[4]) + half_divide(v[0], v[1]) + cross(v[0], v[1]);
  u[0] = abs(i[0]) + abs(u[2]) + abs_diff(i[0], i[1]) + clz(u[0]) + popcount(u[1]) + rotate(u[0], u[1]);
  i[0] = min(i[1], 3) + isnan(v[0]) + isnotequal(v[0], v[1]) + mad_sat(i[0], i[1], i[2]);
  p[0] = isless(f[0], f[1]) + any(i[0]) + all(p[3]) + isordered(f[0], f[1]) + signbit(f[2]) + mul_hi(u[0].x, u[1].x);
  f[0] = dot(f[0], f[1]) + dot(v[0], v[1]) + length(v[2]) + convert_float_rtz(p[0]);
  vstore4(vload4(1, f) + vloada_half4(1, h), 2, f);
  vstore_half4_rtz(v[0], 1, h);
  c[0] = convert_uchar_sat(p[0]) + convert_uchar_sat_rte(f[0]) + convert_uchar_sat(u[0].y);
  p[1] = convert_int_sat(u[0].x) + convert_short_sat(p[1]);
}

constant sampler_t fixed = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;

kernel void images(image2d_t a, write_only image2d_t w, image2d_array_t layers, image2d_depth_t depth,
                   image2d_msaa_t samples, image1d_buffer_t buffer, image3d_t cube, sampler_t s, global float4 *v,
                   global int *p, global uint4 *u) {
  float2 at = (float2)(1, 2);
  v[0] = read_imagef(a, fixed, at) + read_imagef(a, s, at, 2.f) + read_imagef(a, s, at, at, at);
  v[1] = read_imagef(depth, s, (int2)(1)) + read_imagef(samples, (int2)(1), 2);
  write_imageui(w, (int2)(1), read_imageui(a, (int2)(1)));
  p[0] = get_image_width(a) + get_image_height(layers) + get_image_array_size(layers) + get_image_dim(cube).z;
  p[1] = get_image_width(buffer) + get_image_channel_order(a) + get_image_channel_data_type(a);
  p[2] = get_image_num_samples(samples) + get_image_num_mip_levels(a);
}

kernel void pipes(read_only pipe int r, write_only pipe int w, global int *p) {
  reserve_id_t id = reserve_write_pipe(w, 2);
  p[0] = read_pipe(r, p) + write_pipe(w, id, 1, p) + is_valid_reserve_id(id) + get_pipe_num_packets(w);
  commit_write_pipe(w, id);
  sub_group_commit_read_pipe(r, work_group_reserve_read_pipe(r, 2));
  clk_event_t event = create_user_event();
  retain_event(event);
  set_user_event_status(event, is_valid_event(event));
  capture_event_profiling_info(event, 1, p);
  p[1] = enqueue_marker(get_default_queue(), 1, &event, &event);
  release_event(event);
}
