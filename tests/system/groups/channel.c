/* The tool channel. programs/probe.c says how each question is answered. */
#include <poll.h>

#include "suite.h"

static bool readable(int fd, int seconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, seconds * 1000) == 1;
}

TEST(equal_replies_are_folded)
{
    cti_tool_id_t tool = start_server(held(3, 2, "@rank"));
    assert_string_equal(ask(tool, NULL, "same"), "0-5=same");
    assert_string_equal(ask(tool, NULL, "parity"), "0,2,4=even 1,3,5=odd");
    assert_string_equal(ask(tool, NULL, ""), "0-5=");
    assert_string_equal(ask(tool, "5,1-2", "some"), "1-2,5=some");
    assert_refused(cti_askTool(tool, "6", "x", 1, 1), NULL, "6");
    assert_refused(cti_askTool(tool, "most", "x", 1, 1), NULL, "most");
}

TEST(any_bytes_up_to_the_limit)
{
    cti_tool_id_t tool = start_server(held(2, 1, "@rank"));
    char *bytes = keep(xcalloc(CTI_MESSAGE_LIMIT + 1, 1));
    for (size_t i = 0; i < CTI_MESSAGE_LIMIT; i += 251)
        bytes[i] = (char)(i >> 3);
    assert_null(cti_askTool(tool, NULL, bytes, CTI_MESSAGE_LIMIT + 1, PATIENCE));
    cti_replyList_t *list = GOT(cti_askTool(tool, NULL, bytes, CTI_MESSAGE_LIMIT, CTI_NO_LIMIT));
    assert_int_equal(list->numReplies, 1);
    assert_int_equal(list->replies[0].size, CTI_MESSAGE_LIMIT);
    assert_true(memcmp(list->replies[0].data, bytes, CTI_MESSAGE_LIMIT + 1) == 0);
    cti_destroyReplyList(list);
    cti_destroyReplyList(NULL);
}

TEST(silent_tool_is_absent_at_the_limit)
{
    struct job *job = held(2, 2, "@rank");
    cti_tool_id_t tool = start_server(job);
    assert_string_equal(ask(tool, NULL, "ready"), "0-3=ready");
    const char *question = "first stays silent";
    cti_replyList_t *list = GOT(cti_askTool(tool, NULL, question, strlen(question), 1.5));
    assert_int_equal(list->numAbsences, 1);
    assert_string_equal(list->absences[0].hosts, keep_list(GOT(cti_getAppHostsList(job->app)))[0]);
    assert_string_equal(summary(list),
                        job->nodes > 1 ? "2-3=first stays silent absent:0-1" : "absent:0-3");
    assert_string_equal(ask(tool, NULL, "next"), "0-3=next");
}

TEST(ended_tool_is_absent_and_noticed_once)
{
    struct job *job = held(2, 2, "@rank");
    cti_tool_id_t tool = start_server(job);
    const char *absent = job->nodes > 1 ? "absent:0-1" : "absent:0-3";
    assert_string_equal(ask(tool, NULL, "first quits"),
                        job->nodes > 1 ? "2-3=first quits absent:0-1" : absent);
    assert_string_equal(summary(GOT(cti_readToolNotices(tool, PATIENCE))), absent);
    assert_string_equal(summary(GOT(cti_readToolNotices(tool, 0.05))), "");
    assert_contains(ask(tool, NULL, "again"), absent);
}

TEST(notices_keep_their_order)
{
    cti_tool_id_t tool = start_server(held(2, 1, "@rank"));
    AUTO_CLOSE int fd = cti_getToolDescriptor(tool);
    assert_false(readable(fd, 0));
    assert_string_equal(summary(GOT(cti_readToolNotices(tool, 0))), "");
    ask(tool, NULL, "notices");

    char *heard[2] = {"", ""};
    while (strlen(heard[0]) + strlen(heard[1]) < 6) {
        assert_true(readable(fd, PATIENCE));
        cti_replyList_t *list = GOT(cti_readToolNotices(tool, 0));
        assert_true(list->numReplies > 0);
        for (int i = 0; i < list->numReplies; i++)
            for (int rank = 0; rank < 2; rank++)
                if (strchr(list->replies[i].ranks, '0' + rank))
                    heard[rank] = text("%s%s", heard[rank], list->replies[i].data);
        cti_destroyReplyList(list);
    }
    assert_string_equal(heard[0], "cab");
    assert_string_equal(heard[1], "cab");
    assert_false(readable(fd, 0));
}

TEST(waiting_gives_the_highest_status)
{
    cti_tool_id_t tool = start_server(held(2, 1, "@rank"));
    int status;
    assert_int_equal(cti_waitTool(tool, 0.05, &status), 2);
    ask(tool, NULL, "quit");
    OK(cti_waitTool(tool, PATIENCE, &status));
    assert_int_equal(status, 5);
}

TEST(ends_with_its_session)
{
    struct job *job = held(1, 1, "@rank");
    cti_session_id_t session = new_session(job);
    cti_tool_id_t tool =
        GOT(cti_startTool(GOT(cti_createManifest(session)), probe_path(), LIST("serve"), NULL));
    assert_string_equal(ask(tool, NULL, "alive"), "0=alive");
    OK(cti_destroySession(session));
    assert_null(cti_askTool(tool, NULL, "x", 1, 1));
}

TEST(tool_that_ignores_sigterm_reads_the_end)
{
    cti_session_id_t session = new_session(held(1, 1, "@rank"));
    const char *script = "trap '' TERM; : >$0/ready; while read -r _ <&3; do :; done; : >$0/ended";
    GOT(cti_startTool(GOT(cti_createManifest(session)), "/bin/sh", LIST("-c", script, here(".")),
                      NULL));
    EVENTUALLY(exists("ready"));
    OK(cti_destroySession(session));
    assert_true(exists("ended"));
}
