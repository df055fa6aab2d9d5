! The Fortran module, on the domains that domains.c needs.
include 'openpop.f90'

program domains
  use, intrinsic :: iso_c_binding
  use openpop
  implicit none
  type(c_ptr) :: block
  integer(c_int), pointer :: numbers(:)

  if (openpop_get_num_domains() /= 3 .or. openpop_get_num_nodes() /= 1) error stop 'counts'
  if (openpop_get_node_num() /= 0 .or. openpop_get_domain_node(2) /= 0) error stop 'nodes'
  if (openpop_get_domain_num_procs(0) /= 4) error stop 'CPUs'
  if (abs(openpop_get_domain_speed(1) - 1.5) > 0) error stop 'speed'
  if (openpop_move_to_domain(2) /= 0) error stop 'move'
  if (openpop_get_domain_num() /= 2) error stop 'domain'

  block = openpop_alloc(12_c_size_t, 0)
  call c_f_pointer(block, numbers, [3])
  numbers = [1, 2, 3]
  block = openpop_realloc(block, 4000_c_size_t, 1)
  call c_f_pointer(block, numbers, [1000])
  call openpop_prefetch(block, 4000_c_size_t)
  call openpop_prefetch_write(block, 4000_c_size_t)
  call openpop_release(block, 4000_c_size_t)
  if (any(numbers(1:3) /= [1, 2, 3])) error stop 'contents'
  call openpop_free(block)
end program
