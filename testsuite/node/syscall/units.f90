! Fortran units, used by each thread in turn. The argument is the number of nodes; 1 is libgomp.
program units
  use, intrinsic :: iso_c_binding
  use omp_lib
  implicit none
  interface
    integer(c_int) function node_now() bind(c)
      import :: c_int
    end function
  end interface
  character(16) :: text
  integer :: nodes, turn, found, raw
  real(8), allocatable :: values(:)

  call get_command_argument(1, text)
  read (text, *) nodes
  allocate (values(100000))
  open (11, file='formatted', status='replace')
  !$omp parallel num_threads(3) private(turn, found, text)
  if (omp_get_thread_num() == 2) then
    if (node_now() /= nodes - 1) error stop 'the last thread is not on the last node'
    open (newunit=raw, file='raw', form='unformatted', status='replace')
    values = 2.5d0
  end if
  do turn = 0, 2
    !$omp barrier
    if (omp_get_thread_num() == turn) then
      write (text, '(i0)') turn
      write (*, '(a)', advance='no') trim(text)
      write (11, *) turn
      write (raw) values + turn
    end if
  end do
  !$omp barrier
  if (omp_get_thread_num() == 1) then
    rewind (11)
    rewind (raw)
  end if
  do turn = 0, 2
    !$omp barrier
    if (omp_get_thread_num() == 2 - turn) then
      read (11, *) found
      read (raw) values
      if (found /= turn .or. any(abs(values - 2.5d0 - turn) > 0)) error stop 'a record is wrong'
    end if
  end do
  !$omp end parallel
  write (*, '(a)') ' end'
end program
