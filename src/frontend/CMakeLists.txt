add_subdirectory(elf)

cti_library(fe
  apps.c
  client.c
  library.c
  ops.c
  queries.c
  staging.c
  tools.c
)
target_compile_definitions(commontools_fe PRIVATE CTI_LIBEXEC="${CTI_LIBEXEC}")
target_link_libraries(commontools_fe PRIVATE $<BUILD_INTERFACE:sanitizers>)
# It stays loaded, since an agent may depend on it for as long as the process lives.
target_link_options(commontools_fe PRIVATE LINKER:-z,nodelete)

# A library, so that unit tests can link any part.
add_library(agent STATIC
  agent/addresses.c
  agent/batch_script.c
  agent/calls_jobs.c
  agent/calls_sessions.c
  agent/calls_starting.c
  agent/context.c
  agent/daemons.c
  agent/gate_copy.c
  agent/handles.c
  agent/hold.c
  agent/job.c
  agent/launcher.c
  agent/manifest.c
  agent/mpir.c
  agent/placement.c
  agent/requests.c
  agent/session.c
  agent/startup.c
  agent/submission.c
  agent/tool.c
  agent/tracee.c
  agent/transfer.c
  agent/tree.c
  wlm/wlm.c

  wlm/flux/arguments.c
  wlm/flux/attach.c
  wlm/flux/cancel.c
  wlm/flux/flux.c
  wlm/flux/instance.c
  wlm/flux/launch.c
  wlm/flux/nodes.c
  wlm/flux/output.c

  wlm/local/local.c

  wlm/mpirun/attach.c
  wlm/mpirun/family.c
  wlm/mpirun/launch.c
  wlm/mpirun/mpirun.c
  wlm/mpirun/ssh.c
  wlm/mpirun/ssh_session.c
  wlm/mpirun/ssh_settings.c

  wlm/pals/arguments.c
  wlm/pals/attach.c
  wlm/pals/batch.c
  wlm/pals/daemons.c
  wlm/pals/launch.c
  wlm/pals/launchers.c
  wlm/pals/pals.c
  wlm/pals/service.c
  wlm/pals/status.c
  wlm/pals/sweep.c

  wlm/slurm/arguments.c
  wlm/slurm/attach.c
  wlm/slurm/batch.c
  wlm/slurm/inner_mpirun.c
  wlm/slurm/launch.c
  wlm/slurm/queue.c
  wlm/slurm/slurm.c
  wlm/slurm/step.c
)
target_link_libraries(agent PUBLIC gate_rules cti_elf cti_ssh loop cti_archive cti_json)

cti_helper(cti-agent agent/main.c)
target_link_libraries(cti-agent PRIVATE agent)

cti_helper(cti-keeper keeper/main.c)
target_link_libraries(cti-keeper PRIVATE common)

cti_helper(cti-flux-ssh wlm/flux/remote_shell.c)
target_link_libraries(cti-flux-ssh PRIVATE common)

cti_helper(cti-local wlm/local/launcher.c)
target_link_libraries(cti-local PRIVATE common)
