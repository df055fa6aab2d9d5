! The omp_* routines for Fortran, under the settings that routines.sh gives. Built with -fdefault-integer-8 too,
! which selects the _8_ forms.
program routines
  use omp_lib
  implicit none

  call check_levels()
  call check_icvs()
  call check_places()
  call check_formats()
  call check_locks()
  call check(omp_get_wtime() > 0 .and. omp_get_wtick() > 0 .and. omp_get_wtick() <= 0.01, 'clock')
  call check(omp_get_max_task_priority() == 0, 'highest priority')
  call check(omp_pause_resource(omp_pause_soft, 1_4) == -1, 'pause of no device')
  call check(omp_pause_resource(omp_pause_soft, 0_4) == 0, 'pause')
  call check(omp_pause_resource_all(omp_pause_hard) == 0, 'pause of all')
  call omp_display_affinity('displayed %N')
  call omp_display_env(.true.)

contains

  subroutine check(holds, what)
    class(*), intent(in) :: holds
    character(*), intent(in) :: what
    select type (holds)
    type is (logical(4))
      if (holds) return
    type is (logical(8))
      if (holds) return
    end select
    error stop what
  end subroutine

  subroutine check_levels()
    integer :: total
    total = 0
    call check(.not. omp_in_parallel(), 'outside')
    call check(omp_get_team_num() == 0 .and. omp_get_num_teams() == 1, 'league')
    call omp_set_num_threads(4)
    call check(omp_get_max_threads() == 4, 'max threads')
    !$omp parallel shared(total)
    call check(omp_in_parallel() .and. omp_get_num_threads() == 4, 'inside')
    !$omp atomic
    total = total + 2**omp_get_thread_num()
    call check(omp_get_ancestor_thread_num(1) == omp_get_thread_num(), 'ancestor')
    !$omp parallel if (.false.)
    call check(omp_get_level() == 2 .and. omp_get_active_level() == 1, 'levels')
    call check(omp_get_team_size(1) == 4 .and. omp_get_team_size(2) == 1, 'team size')
    call check(omp_get_team_size(2_8**32) == -1 .and. omp_get_team_size(-2_8**32) == -1, 'a wide level')
    !$omp end parallel
    !$omp end parallel
    call check(total == 15, 'thread numbers')
  end subroutine

  subroutine check_icvs()
    integer(omp_sched_kind) :: schedule
    integer :: chunk
    call omp_set_dynamic(.true.)
    call check(omp_get_dynamic(), 'dynamic')
    call omp_set_dynamic(.false.)
    call omp_set_nested(.false.)
    call check(.not. (omp_get_dynamic() .or. omp_get_nested()), 'neither dynamic nor nested')
    call omp_set_max_active_levels(7)
    call check(omp_get_nested() .and. omp_get_max_active_levels() == 7, 'active levels')
    call check(omp_get_supported_active_levels() == 255, 'supported levels')
    call check(omp_get_thread_limit() == huge(1_4) .and. .not. omp_get_cancellation(), 'defaults')
    call omp_set_num_teams(5)
    call omp_set_teams_thread_limit(6)
    call check(omp_get_max_teams() == 5 .and. omp_get_teams_thread_limit() == 6, 'teams')
    chunk = -1
    call omp_set_schedule(ibset(omp_sched_guided, 31), 9)
    call omp_get_schedule(schedule, chunk)
    call check(schedule == omp_sched_guided .and. chunk == 9, 'schedule')
  end subroutine

  subroutine check_places()
    integer :: numbers(3)
    character(8) :: cpus, wanted
    numbers = -7
    call check(omp_get_num_places() == 2 .and. omp_get_place_num() == 0, 'places')
    call check(omp_get_proc_bind() == omp_proc_bind_spread .and. omp_get_num_procs() >= 1, 'binding')
    call check(omp_get_place_num_procs(1) == 1 .and. omp_get_place_num_procs(2) == 0, 'place sizes')
    call omp_get_place_proc_ids(0, numbers)
    write (wanted, '(i0)') numbers(1)
    call check(omp_capture_affinity(cpus, '%A') == len_trim(wanted), 'length of the CPU list')
    call check(cpus == wanted .and. numbers(2) == -7, 'CPUs')
    call omp_get_partition_place_nums(numbers)
    call check(omp_get_partition_num_places() == 2 .and. all(numbers == [0, 1, -7]), 'partition')
  end subroutine

  subroutine check_formats()
    character(12) :: long
    character(3) :: short
    call omp_set_affinity_format('size %N ')
    call check(omp_get_affinity_format(long) == 8, 'length of the format')
    call check(long == 'size %N', 'format')
    call check(omp_get_affinity_format(short) == 8, 'length of a cut format')
    call check(short == 'siz', 'cut format')
    call check(omp_capture_affinity(long, '') == 7, 'length of a capture')
    call check(long == 'size 1', 'capture')
  end subroutine

  subroutine check_locks()
    integer(omp_lock_kind) :: lock
    integer(omp_nest_lock_kind) :: nest
    call omp_init_lock(lock)
    call omp_set_lock(lock)
    call check(.not. omp_test_lock(lock), 'a held lock')
    call omp_unset_lock(lock)
    call omp_destroy_lock(lock)
    call omp_init_nest_lock(nest)
    call omp_set_nest_lock(nest)
    call check(omp_test_nest_lock(nest) == 2, 'a nested lock')
    !$omp task shared(nest) if (.false.)
    call check(omp_test_nest_lock(nest) == 0, 'another task')
    !$omp end task
    call omp_unset_nest_lock(nest)
    call omp_unset_nest_lock(nest)
    call omp_destroy_nest_lock(nest)
  end subroutine

end program
