# The collector stops threads by SIGSEGV, and a stack overflow is one too. With an argument, this
# truly crashes.
deep(n) = deep(n + 1) + 1
Threads.@threads for _ in 1:4
    for _ in 1:3
        sum(rand(100_000))
        GC.gc(false)
    end
end
try
    deep(1)
catch error
    println("caught ", typeof(error))
end
if !isempty(ARGS)
    ccall(Base.Libc.Libdl.dlsym(Base.Libc.Libdl.dlopen(ARGS[1]), :plugin_entry), Cvoid, ())
end
