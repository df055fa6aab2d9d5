! The constructs as gfortran compiles them, with its own kinds of data. Needs OMP_CANCELLATION=true.
program constructs
  use omp_lib
  implicit none
  integer, parameter :: n = 60, side = 12
  integer :: own, threads
  integer, allocatable, save :: grown(:)
  common /block/ own
  !$omp threadprivate(/block/, grown)

  threads = omp_get_max_threads()
  call exclusion()
  call order()
  call copies()
  call reductions()
  call nesting_and_cancellation()

contains

  subroutine exclusion()
    integer(omp_lock_kind) :: lock
    integer(omp_nest_lock_kind) :: nest
    integer :: i, locked, nested, named
    locked = 0; nested = 0; named = 0
    call omp_init_lock(lock)
    call omp_init_nest_lock(nest)
    !$omp parallel do
    do i = 1, n
      call omp_set_lock(lock)
      locked = locked + 1
      call omp_unset_lock(lock)
      call omp_set_nest_lock(nest)
      if (omp_test_nest_lock(nest) /= 2) error stop 'nest lock depth'
      call omp_unset_nest_lock(nest)
      nested = nested + 1
      call omp_unset_nest_lock(nest)
      !$omp critical (name)
      named = named + 1
      !$omp end critical (name)
    end do
    if (any([locked, nested, named] /= n)) error stop 'exclusion'
  end subroutine

  subroutine order()
    integer :: i, j, next, paths(side, side)
    next = 1
    !$omp parallel do ordered schedule(dynamic, 2)
    do i = 1, n
      !$omp ordered
      if (next /= i) error stop 'ordered'
      next = next + 1
      !$omp end ordered
    end do
    paths = 1
    !$omp parallel do ordered(2) schedule(static, 1)
    do j = 2, side
      do i = 2, side
        !$omp ordered depend(sink: j - 1, i) depend(sink: j, i - 1)
        paths(i, j) = paths(i - 1, j) + paths(i, j - 1)
        !$omp ordered depend(source)
      end do
    end do
    if (paths(side, side) /= 705432) error stop 'doacross'
  end subroutine

  subroutine copies()
    integer :: i, squares(n), total
    integer, allocatable :: told(:)
    own = 42
    grown = [(i, i = 1, n)]
    !$omp parallel copyin(own, grown) private(told)
    if (own /= 42 .or. grown(n) /= n) error stop 'copyin'
    allocate(told(n))
    !$omp single
    told = grown + 1
    !$omp end single copyprivate(told)
    if (any(told /= grown + 1)) error stop 'copyprivate'
    !$omp workshare
    squares = grown * grown
    total = sum(squares)
    !$omp end workshare
    !$omp end parallel
    if (total /= n * (n + 1) * (2 * n + 1) / 6) error stop 'workshare'
  end subroutine

  subroutine reductions()
    integer :: i, most, total, upto(n), tasked
    integer, allocatable :: counts(:)
    complex(8) :: turned
    logical :: odd
    most = 0; total = 0; tasked = 0; turned = 0; odd = .false.
    counts = [0, 0, 0]
    !$omp parallel do reduction(max: most) reduction(+: counts, turned) reduction(.neqv.: odd)
    do i = 1, n
      most = max(most, i)
      counts(mod(i, 3) + 1) = counts(mod(i, 3) + 1) + 1
      turned = turned + (0, 1)
      odd = odd .neqv. i > 1
    end do
    if (most /= n .or. any(counts /= n / 3) .or. nint(aimag(turned)) /= n .or. .not. odd) error stop 'reduction'
    !$omp parallel do reduction(inscan, +: total)
    do i = 1, n
      total = total + i
      !$omp scan inclusive(total)
      upto(i) = total
    end do
    if (any(upto /= [(i * (i + 1) / 2, i = 1, n)])) error stop 'scan'
    !$omp parallel do reduction(task, +: tasked)
    do i = 1, n
      !$omp task in_reduction(+: tasked)
      tasked = tasked + i
      !$omp end task
    end do
    if (tasked /= total) error stop 'task reduction'
  end subroutine

  subroutine nesting_and_cancellation()
    integer :: members
    members = 0
    call omp_set_max_active_levels(2)
    !$omp parallel reduction(+: members)
    !$omp parallel num_threads(2) reduction(+: members)
    members = members + 1
    !$omp end parallel
    !$omp end parallel
    if (members /= 2 * threads) error stop 'nesting'
    !$omp parallel
    !$omp cancel parallel if (omp_get_thread_num() == threads - 1)
    !$omp barrier
    error stop 'cancellation'
    !$omp end parallel
  end subroutine
end program
