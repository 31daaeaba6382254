! For the names of Fortran procedures.
module ocean
contains
  subroutine step()
    call mix() ! step
  contains
    subroutine mix()
      print *, "ready"
      flush(6)
      call sleep(999) ! mix
    end subroutine
  end subroutine
end module

subroutine drive()
  use ocean
  call step() ! drive
end subroutine

program model
  call drive() ! model
end program
