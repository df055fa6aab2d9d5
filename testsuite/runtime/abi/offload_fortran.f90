! The Fortran forms of the routines for allocators, devices and OpenACC. The stop code names the check.
program offload
  use, intrinsic :: iso_c_binding
  use omp_lib
  use openacc
  implicit none

  call check_allocators
  call check_devices
  call check_openacc

contains

  subroutine check_allocator(allocator, alignment)
    integer(omp_allocator_handle_kind), intent(in) :: allocator
    integer(c_intptr_t), intent(in) :: alignment
    type(c_ptr) :: memory
    if (allocator == omp_null_allocator) stop 1
    call omp_set_default_allocator(allocator)
    if (omp_get_default_allocator() /= allocator) stop 2
    memory = omp_alloc(8_c_size_t, omp_null_allocator)
    if (.not. c_associated(memory) .or. mod(transfer(memory, alignment), alignment) /= 0) stop 3
    call omp_free(memory, allocator)
    call omp_set_default_allocator(omp_default_mem_alloc)
    call omp_destroy_allocator(allocator)
  end subroutine

  subroutine check_allocators
    type(omp_alloctrait) :: traits(2)
    traits = [omp_alloctrait(omp_atk_alignment, 4096), omp_alloctrait(omp_atk_alignment, 3)]
    call check_allocator(omp_init_allocator(omp_default_mem_space, 1, traits), 4096_c_intptr_t)
    call check_allocator(omp_init_allocator(omp_high_bw_mem_space, 1_8, traits), 4096_c_intptr_t)
    if (omp_init_allocator(omp_default_mem_space, 2_8, traits) /= omp_null_allocator) stop 4
  end subroutine

  subroutine check_devices
    if (omp_get_num_devices() /= 0 .or. omp_get_initial_device() /= 0 .or. omp_get_device_num() /= 0) stop 10
    if (.not. omp_is_initial_device()) stop 11
    call omp_set_default_device(3)
    if (omp_get_default_device() /= 3) stop 12
    call omp_set_default_device(2_8**40)
    if (omp_get_default_device() /= huge(0)) stop 13
  end subroutine

  subroutine check_openacc
    integer :: values(4, 2), nothing(3, 0)
    character(6) :: vendor
    call acc_init(acc_device_host)
    call acc_set_device_type(acc_device_host)
    call acc_set_device_num(0, acc_device_host)
    if (acc_get_device_type() /= acc_device_host .or. acc_get_device_num(acc_device_host) /= 0) stop 20
    if (acc_get_num_devices(acc_device_host) /= 1 .or. acc_get_num_devices(acc_device_nvidia) /= 0) stop 21
    if (.not. acc_on_device(acc_device_host) .or. acc_on_device(acc_device_not_host)) stop 22
    if (acc_get_property(0, acc_device_host, acc_property_memory) /= 0) stop 23
    vendor = 'xxxxxx'
    call acc_get_property_string(0, acc_device_host, acc_property_vendor, vendor)
    if (vendor /= 'GNU') stop 24
    values = 1
    if (.not. (acc_is_present(values) .and. acc_is_present(values, 4) .and. acc_is_present(values, 4_8))) stop 25
    if (acc_is_present(nothing) .or. acc_is_present(values, 0) .or. acc_is_present(values, 0_8)) stop 26
    call acc_wait(1)
    call acc_wait_async(1, 2)
    call acc_wait_all_async(1)
    call acc_wait_all()
    if (.not. (acc_async_test(1) .and. acc_async_test_all())) stop 27
    call acc_shutdown(acc_device_host)
  end subroutine

end program
