#include "common/messages.h"

#include "common/strv.h"

void put_job_setup(struct writer *writer, const struct job_setup *setup)
{
    put_u32(writer, setup->wlm);
    put_text(writer, setup->job_id);
    put_text(writer, setup->directory);
    put_text(writer, setup->log_directory);
    put_text(writer, setup->wrapper);
    put_u32(writer, setup->launched);
    put_strv(writer, setup->probe.marks);
    put_strv(writer, setup->probe.rank_variables);
    put_strv(writer, setup->probe.size_variables);
    put_u32(writer, setup->probe.has_relays);
    put_u32(writer, setup->hold);
    put_text(writer, setup->gate_token);
    put_text(writer, setup->gate_path);
    put_bytes(writer, setup->gate_image, setup->gate_size);
    put_u32(writer, setup->stopped_at_exec);
    put_u32(writer, setup->native_barrier);
    put_u32(writer, setup->killed_with_job);
    put_text(writer, setup->spread_command);
    put_strv(writer, setup->relay_env);
}

void get_job_setup(struct reader *reader, struct job_setup *setup)
{
    setup->wlm = get_u32(reader);
    setup->job_id = get_text(reader);
    setup->directory = get_text(reader);
    setup->log_directory = get_text(reader);
    setup->wrapper = get_text(reader);
    setup->launched = get_u32(reader);
    setup->probe.marks = get_strv(reader);
    setup->probe.rank_variables = get_strv(reader);
    setup->probe.size_variables = get_strv(reader);
    setup->probe.has_relays = get_u32(reader);
    setup->hold = get_u32(reader);
    setup->gate_token = get_text(reader);
    setup->gate_path = get_text(reader);
    setup->gate_image = get_bytes(reader, &setup->gate_size);
    setup->stopped_at_exec = get_u32(reader);
    setup->native_barrier = get_u32(reader);
    setup->killed_with_job = get_u32(reader);
    setup->spread_command = get_text(reader);
    setup->relay_env = get_strv(reader);
}

void job_setup_clear(struct job_setup *setup)
{
    rank_probe_clear(&setup->probe);
    strv_clear(&setup->relay_env);
}

void rank_probe_clear(struct rank_probe *probe)
{
    strv_clear(&probe->marks);
    strv_clear(&probe->rank_variables);
    strv_clear(&probe->size_variables);
}

void put_survey(struct writer *writer, const struct survey *survey)
{
    put_u32(writer, (uint32_t)survey->launcher);
    put_strv(writer, survey->contact);
    put_strv(writer, survey->hosts);
    put_strv(writer, survey->shell);
    put_strv(writer, survey->callers);
    put_strv(writer, survey->allocation);
    put_u32(writer, survey->awaits_relay);
    put_u32(writer, survey->ranks);
    put_u32(writer, survey->size);
    put_u32(writer, survey->nameless);
}

void get_survey(struct reader *reader, struct survey *survey)
{
    survey->launcher = (pid_t)get_u32(reader);
    survey->contact = get_strv(reader);
    survey->hosts = get_strv(reader);
    survey->shell = get_strv(reader);
    survey->callers = get_strv(reader);
    survey->allocation = get_strv(reader);
    survey->awaits_relay = get_u32(reader);
    survey->ranks = get_u32(reader);
    survey->size = get_u32(reader);
    survey->nameless = get_u32(reader);
}

void survey_clear(struct survey *survey)
{
    strv_clear(&survey->contact);
    strv_clear(&survey->hosts);
    strv_clear(&survey->shell);
    strv_clear(&survey->callers);
    strv_clear(&survey->allocation);
}

void put_offer(struct writer *writer, const struct offer *offer)
{
    put_u32(writer, offer->kind);
    put_text(writer, offer->name);
    put_text(writer, offer->source);
    put_u32(writer, offer->executable);
    put_u64(writer, offer->size);
    put_raw(writer, &offer->digest, sizeof offer->digest);
    put_u64(writer, offer->stamp.inode);
    put_u64(writer, offer->stamp.modified);
    put_u64(writer, offer->stamp.changed);
}

void get_offer(struct reader *reader, struct offer *offer)
{
    offer->kind = get_u32(reader);
    offer->name = get_text(reader);
    offer->source = get_text(reader);
    offer->executable = get_u32(reader);
    offer->size = get_u64(reader);
    get_raw(reader, &offer->digest, sizeof offer->digest);
    offer->stamp.inode = get_u64(reader);
    offer->stamp.modified = get_u64(reader);
    offer->stamp.changed = get_u64(reader);
}

void put_tool_start(struct writer *writer, const struct tool_start *start)
{
    put_u32(writer, start->session);
    put_u32(writer, start->tool);
    put_u32(writer, start->has_channel);
    put_u32(writer, start->check_libraries);
    put_text(writer, start->container);
    put_text(writer, start->lock_name);
    put_strv(writer, start->argv);
    put_strv(writer, start->env);
    put_strv(writer, start->library_directories);
}

void get_tool_start(struct reader *reader, struct tool_start *start)
{
    start->session = get_u32(reader);
    start->tool = get_u32(reader);
    start->has_channel = get_u32(reader);
    start->check_libraries = get_u32(reader);
    start->container = get_text(reader);
    start->lock_name = get_text(reader);
    start->argv = get_strv(reader);
    start->env = get_strv(reader);
    start->library_directories = get_strv(reader);
}

void tool_start_clear(struct tool_start *start)
{
    strv_clear(&start->argv);
    strv_clear(&start->env);
    strv_clear(&start->library_directories);
}
