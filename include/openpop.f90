! The routines of openpop.h, which describes them. Compiled modules differ between compilers and their
! versions, so compile this file with the program.
module openpop
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_ptr, c_size_t
  implicit none
  private :: c_double, c_int, c_ptr, c_size_t

  interface
    function openpop_get_num_domains() bind(c)
      import
      integer(c_int) :: openpop_get_num_domains
    end function

    function openpop_get_domain_num() bind(c)
      import
      integer(c_int) :: openpop_get_domain_num
    end function

    function openpop_get_num_nodes() bind(c)
      import
      integer(c_int) :: openpop_get_num_nodes
    end function

    function openpop_get_node_num() bind(c)
      import
      integer(c_int) :: openpop_get_node_num
    end function

    function openpop_get_domain_node(domain) bind(c)
      import
      integer(c_int), value :: domain
      integer(c_int) :: openpop_get_domain_node
    end function

    function openpop_get_domain_num_procs(domain) bind(c)
      import
      integer(c_int), value :: domain
      integer(c_int) :: openpop_get_domain_num_procs
    end function

    function openpop_get_domain_speed(domain) bind(c)
      import
      integer(c_int), value :: domain
      real(c_double) :: openpop_get_domain_speed
    end function

    function openpop_move_to_domain(domain) bind(c)
      import
      integer(c_int), value :: domain
      integer(c_int) :: openpop_move_to_domain
    end function

    function openpop_alloc(size, domain) bind(c)
      import
      integer(c_size_t), value :: size
      integer(c_int), value :: domain
      type(c_ptr) :: openpop_alloc
    end function

    function openpop_realloc(block, size, domain) bind(c)
      import
      type(c_ptr), value :: block
      integer(c_size_t), value :: size
      integer(c_int), value :: domain
      type(c_ptr) :: openpop_realloc
    end function

    subroutine openpop_free(block) bind(c)
      import
      type(c_ptr), value :: block
    end subroutine

    subroutine openpop_prefetch(address, size) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: size
    end subroutine

    subroutine openpop_prefetch_write(address, size) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: size
    end subroutine

    subroutine openpop_release(address, size) bind(c)
      import
      type(c_ptr), value :: address
      integer(c_size_t), value :: size
    end subroutine
  end interface
end module
