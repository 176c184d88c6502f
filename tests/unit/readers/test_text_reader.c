#include "unit/readers/reader_fixture.h"

#include "readers/text_reader.h"

// Expands `template`. Text between < and > is repeated for the rows 0 to 9 of a table, and between { and }
// for the rows 10 to 19. There, T, Q and P become the integer parts of the row's values, I its index in two
// digits, and N its number from 1.
static const char *expand_template(const char *template) {
    const char *text = "";
    while (*template) {
        size_t length = strcspn(template, "<{");
        text = arena_printf(&test_arena, "%s%.*s", text, (int)length, template);
        template += length;
        if (!*template)
            break;
        const char *end = template + strcspn(template, ">}");
        for (int row = *template == '<' ? 0 : 10, end_row = row + 10; row < end_row; row++) {
            for (const char *next = template + 1; next < end; next++) {
                const char *symbols = "TQPIN", *symbol = strchr(symbols, *next);
                const int values[] = {row, row * row, row + 1, row, row + 1};
                text = symbol ? arena_printf(&test_arena, *next == 'I' ? "%s%02d" : "%s%d", text,
                                             values[symbol - symbols])
                              : arena_printf(&test_arena, "%s%c", text, *next);
            }
        }
        template = end + 1;
    }
    return text;
}

typedef struct {
    const char *template, *columns;
    double step;
} TableCase;

static ReaderSpec write_table(TableCase table) {
    write_text(expand_template(table.template));
    return (ReaderSpec){.columns = table.columns, .step = table.step};
}

static void assert_same_recordings(const char *reference, const TableCase *cases, size_t case_count) {
    const Recording *expected = read_recording(write_table((TableCase){reference}));
    for (size_t i = 0; i < case_count; i++) {
        Error error = {};
        const Recording *actual =
            try_read_recording(&test_arena, write_table(cases[i]), &(Observations){}, &error);
        if (!actual || !string_equals(actual->hash, expected->hash))
            fail_msg("%s: %s", cases[i].template, actual ? "the content differs" : error.message);
    }
}

#define ROW "T.5,Q.25,-P\n"
#define ROWS "<" ROW ">"
#define LATER_ROWS "{" ROW "}"
#define CLEAN "t,q,p\n" ROWS
#define ASSERT_SAME(reference, ...)                                                                          \
    do {                                                                                                     \
        const TableCase cases[] = {__VA_ARGS__};                                                             \
        assert_same_recordings(reference, cases, COUNT_OF(cases));                                           \
    } while (0)

TEST(test_clean_table_gives_its_values) {
    const Recording *actual = read_recording(write_table((TableCase){CLEAN}));
    assert_memory_equal(actual->values, ((double[]){1, 0.25, -1, 1, 1.25, -2}), 6 * sizeof(double));
    assert_string_not_equal(read_recording(write_table((TableCase){"t,q,p\n<T.5,Q.26,-P\n>"}))->hash,
                            actual->hash);
}

TEST(test_dialect_does_not_change_content) {
    ASSERT_SAME(CLEAN, {"\xef\xbb\xbfT,Q1,P1\r\n<T.5,Q.25,-P\r\n\r\n>\x1a"},
                {"Pendulum, run 3\n;;\n\"Time (s)\";\"q [mm]\";\"p [mm/s]\"\n<T,5;Q,25;\xe2\x88\x92P\n;;\n>"},
                {"rate\t30\nt\tq\tp\tnote\ns\tm\tm/s\n<T,5\tQ,25\t-P\tok\r>"},
                {"# t (s) q (m) p (m/s)\n<  T.5D0   Q.25e+000 \t-P # a remark\n% another\n>"},
                {",p,q,t\n<,-P,\"Q,25\",\"T,5\",\n>"}, {"t q p\n<T,5 Q,25 -P,0\n>"},
                {"t,q,p\n<T.5,Q.25,-P # 1, 2\n>"}, {"| t | q | p |\n|---|---|---|\n<| T.5 | Q.25 | -P |\n>"},
                {"time,angle,speed\n<,T.5,,Q.25,-P\n>", "t q p"},
                {"% x v\n<a T.5 Q.25 7 -P \n>", "Trajectory, t, q, _, p"});
}

TEST(test_header_forms_name_same_columns) {
    ASSERT_SAME(CLEAN, {"time_s,q_deg,p_deg_s\n" ROWS}, {"t in ms,q[0],p(0)\n" ROWS},
                {"timeMs,qDeg,pDegPerS\n" ROWS}, {"t,q.1,p.1\n" ROWS}, {"# t, q, p\n<T.5 Q.25 -P\n>"},
                {"# t q p\n" ROWS}, {"# Columns: t q p\n<T.5 Q.25 -P\n>"},
                {"\"Time, s\",q \u00b0,p.deg.s\n" ROWS},
                {"T,t,q,p,q_dot,P\n<7,"
                 "T.5,Q.25,-P,1,2\n>"},
                {"t,q,p,q0,p0\n<T.5,Q.25,-P,1,2\n>"}, {"\"t\"\t\"q\"\t\"p\"\n<\"N\"\tT.5\tQ.25\t-P\n>"},
                {"t,q,p,remark\n<N,T.5,Q.25,-P,\n>"}, {"t,q,p,E\n<T.5,Q.25,-P,3,\n>"},
                {"frame,t,q,p\n<N,T.5,Q.25,-P,\n>"}, {"0,1,2\n<T,Q.25,-P\n>", "t q p"});
    ASSERT_SAME("t,q1,q2,p1,p2\n<T,Q,1,P,2\n>", {"t,q0,q1,p0,p1\n<T,Q,1,P,2\n>"},
                {"t,p[1],p[2],q[1] (m),q[2] (m)\n<T,P,2,Q,1\n>"}, {"<T,Q,1,P,2\n>", "t q0 q1 p0 p1"});
}

TEST(test_header_that_may_hide_coordinate_is_rejected) {
    static const char *const cases[][2] = {
        {"t,q,v\n" ROWS, "'v' can be a coordinate"},
        {"t,q,p_theta\n" ROWS, "'p_theta' can be a coordinate"},
        {"t,q1,q1_dot\n" ROWS, "'q1_dot' can be a coordinate"},
        {"t,q,Velocity (m/s)\n" ROWS, "'Velocity (m/s)' can be a coordinate"},
        {"t,q1,q2_arcsec\n" ROWS, "'q2_arcsec' can be a coordinate"},
        {"t,q1,p1,q2_arcsec,p2_arcsec_s\n<T,Q,P,1,2\n>", "'q2_arcsec' can be a coordinate"},
        {"t,q,p,q.1,p.1\n<T,Q,P,1,2\n>", "'q' and 'q.1', can both be q"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_input_error(write_table((TableCase){cases[i][0]}), cases[i][1]);
}

TEST(test_preferred_header_yields_to_columns_if_ambiguous) {
    const Recording *expected = read_recording(write_table((TableCase){CLEAN}));
    ReaderSpec spec = write_table((TableCase){"t,q,v\n" ROWS, "t q p"});
    spec.is_header_preferred = true;
    assert_string_equal(read_recording(spec)->hash, expected->hash);
}

TEST(test_unrelated_name_is_skipped) {
    ASSERT_SAME("t,q\n<T.5,Q.25\n>", {"t,q,voltage\n" ROWS}, {"t,q,q1_error\n" ROWS},
                {"t,q,v\n" ROWS, "t q _"});
    ASSERT_SAME(CLEAN, {"t,q,p,v,pH,q2_error\n<T.5,Q.25,-P,1,2,3\n>"});
}

TEST(test_text_around_table_is_skipped) {
    ASSERT_SAME(CLEAN, {"length,gravity,step\n1.635,9.81,0.04\n" CLEAN}, {"Pendulum,2026,3\n" CLEAN},
                {"gain,offset,channel\n<1,2,N\n>" CLEAN}, {"q0,p0,step\n0.25,-1,1\n" CLEAN},
                {"Swing\nt,q,p\nBEGIN\n" ROWS "END\n\nMean,3,4\n,3,4\n10 rows, in radians.\n"},
                {"axis,1,2\nsec,V,V\n" ROWS, "t q p"},
                {"a,b,c\n1.635,9.81,0.04\ntime,x,v\n" ROWS "done\n", "t q p"});
    assert_contains(read_summary(write_table((TableCase){"Swing\n" CLEAN "# a\nEND\n"})),
                    "skipped: 2 lines around the table\nskipped: 1 comment line");
}

TEST(test_concatenated_files_follow_each_header) {
    ASSERT_SAME(CLEAN LATER_ROWS, {CLEAN "\x1a\xef\xbb\xbft,q,p\n" LATER_ROWS},
                {CLEAN "p,time,Q1\n{-P,T.5,Q.25\n}"},
                {"t,q,p\ns,m,m/s\n" ROWS "END\nTitle\nt,p,q\ns,m/s,m\n{T.5,-P,Q.25\n}"},
                {"# t q p\n<T.5 Q.25 -P\n># p and q are exact\n# t p q\n{T.5 -P Q.25\n}"},
                {"time,x,v\n" ROWS "time,v,x\n{T.5,-P,Q.25\n}", "t q p"});
}

TEST(test_notes_do_not_change_rows) {
    ASSERT_SAME(CLEAN LATER_ROWS, {"note,t,q,p\n<ok," ROW ">{# redo," ROW "}"},
                {"t,q,p,note\n<T.5,Q.25,-P,\"a, \"\"b\"\"\n\n1,2,3\r\nc\"\n>" LATER_ROWS},
                {"t,q,p,note\n<T.5,Q.25,-P,\"\n>{T.5,Q.25,-P,\"unclosed\n}"},
                {"t,q,p,note\n<T.5,Q.25,-P,cam 1 at 20 fps 3 4 5 6 7\n>{T.5,Q.25,-P,1 2 3 4 5 6 7 8\n}"},
                {"t,note,q,p\n<T.5,5 # of lamps,Q.25,-P\n>{T.5,# 5,Q.25,-P\n}"});
}

TEST(test_label_may_contain_comment_marker) {
    ASSERT_SAME("run,t,q,p\n<1," ROW ">{2," ROW "}", {"run,t,q,p\n<#1," ROW ">{#2," ROW "}"},
                {"run,t,q,p\n<first," ROW ">{#2," ROW "}"}, {"run,t,q,p\n<Run # 1," ROW ">{Run # 2," ROW "}"},
                {"t,q,p,run\n<T.5,Q.25,-P,Run # 1\n>{T.5,Q.25,-P,Run # 2\n}"},
                {"run\tt\tq\tp\n<run 1\tT.5\tQ.25\t-P\n>{run 2\tT.5\tQ.25\t-P\n}"},
                {"Run.ID,t,q,p\n<max," ROW ">{min," ROW "}Mean,10,3,4\nSum,200,60,80\n"},
                {"run_id,t,q,p\n<1," ROW ">{2," ROW "}"}, {"Experiment No,t,q,p\n<1," ROW ">{2," ROW "}"});
}

TEST(test_commented_out_row_is_skipped) {
    ASSERT_SAME(CLEAN, {CLEAN "{#" ROW "}"}, {"run,t,q,p\n<1," ROW ">{#2," ROW "}"},
                {"run,t,q,p\n<a," ROW ">{#a," ROW "}"}, {"run,t,q,p\n<a," ROW ">{# b," ROW "}"},
                {"id,t,q,p\n<sN," ROW ">{#sN," ROW "}"});
}

TEST(test_row_with_missing_state_is_skipped) {
    ASSERT_SAME(CLEAN, {"t,q,p\n-1,2,\n" ROWS "11,NaN,3\n12,#N/A,NA\nnan,nan,nan\n13,4"},
                {"Time,Angle,Rate,Acceleration\n<T.5,Q.25,-P,\n>", "t q p _"});
    assert_int_equal(read_recording(write_table((TableCase){CLEAN "{T.5,,\n}"}))->report.missing_row_count,
                     10);
}

TEST(test_clock_forms_give_same_steps) {
    ASSERT_SAME("t,q,p\n<0.I,Q,P\n>{0.I,Q,P\n}", {"<Q,P\n>{Q,P\n}", "q p", 0.01},
                {"q,p\n\n<Q,P\n\n>{Q,P\n\n}", nullptr, 0.01},
                {"t,q,p\n<2031-05-14 10:20:00.IZ,Q,P\n>{2031-05-14 11:50:00.I0+01:30,Q,P\n}"},
                {"t;q;p\n<14.05.2031 10:20:00,I;Q;P\n>{14.05.2031 10:20:00,I;Q;P\n}"},
                {"t,q,p\n<0 days 00:00:00.I,Q,P\n>{0 days 00:00:00.I,Q,P\n}"},
                {"t q p\n<05:07.I Q P\n>{05:07.I Q P\n}"},
                {"t,q,p\n<1700000000000000.I,Q,P\n>{1700000000000000.I,Q,P\n}"});
    ASSERT_SAME("t,q,p\n<T,Q,P\n>{T,Q,P\n}",
                {"t,q,p\n<23:59:5T,Q,P\n>0:00:00,100,11\n0:00:01,121,12\n0:00:02,144,13\n"
                 "0:00:03,169,14\n0:00:04,196,15\n0:00:05,225,16\n0:00:06,256,17\n0:00:07,289,18\n0:00:08,"
                 "324,19\n0:00:09,361,20\n"},
                {"t,q,p\n<17000000000000000I,Q,P\n>{17000000000000000I,Q,P\n}"});
}

TEST(test_empty_line_separates_trajectories_without_clock) {
    assert_int_equal(
        read_recording(write_table((TableCase){"<Q P\n>\n{Q P\n}", "q p", 1}))->report.trajectory_count, 2);
}

TEST(test_inputs_parameters_and_positions_have_roles) {
    const Recording *actual =
        read_recording(write_table((TableCase){"parameter,input2,t,q,input1\n<7,P,T,Q,-P\n>"}));
    assert_true(actual->is_positions_only && actual->input_count == 2 && actual->parameter_count == 1);
    const double expected[] = {1, 1, 2, -2, 2, 7}; // In the second row, q = t^2 has the derivative 2.
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_near(actual->values[6 + i], expected[i], 1e-12);
    assert_int_equal(read_recording(write_table((TableCase){"<T,Q,P,1\n>", "t x1 x2 x3"}))->dimension, 3);
}

TEST(test_rows_without_state_keep_their_time_and_input) {
    write_text("trajectory,t,q1,input1\n0,0.1,0.5,0.16\n0,0.2,,0.17\n0,0.3,,0.18\n");
    Observations actual;
    assert_true(observations_read(&test_arena, &(ReaderSpec){.path = input_path}, &actual, &(Error){}));
    assert_int_equal(actual.count, 3);
    assert_true(actual.items[0].values[0] == 0.5 && isnan(actual.items[2].values[0]));
    assert_true(actual.items[2].time == 0.3 && actual.items[2].values[1] == 0.18);
}

TEST(test_invalid_table_error_names_location_and_cause) {
    static const char *const cases[][3] = {
        {"t,q,p\n-1,2,x\n" ROWS, nullptr, "line 2, column 3: 'x' is not a finite number"},
        {"t,q,p\n-1,\x1b[31m\xc2\x9b\xff\xc3\xbc,1\n" ROWS, nullptr, "'\\x1b[31m\\xc2\\x9b\\xff\xc3\xbc'"},
        {"t,q,p\nabout 0,2,3\n" ROWS, nullptr, "line 2, column 1: 'about 0'"},
        {"t,q,p\n,2,3\n" ROWS, nullptr, "line 2, column 1: no value"},
        {CLEAN "11,inf,3\n", nullptr, "line 12, column 2: 'inf'"},
        {CLEAN "11.x,2,3\n", nullptr, "line 12, column 1: '11.x'"},
        {CLEAN "#N/A,2,3\n" LATER_ROWS, nullptr, "line 12, column 1: '#N/A'"},
        {CLEAN ",2,3\n" LATER_ROWS, nullptr, "line 12, column 1: no value"},
        {CLEAN "paused\n" LATER_ROWS, nullptr, "line 12, column 1: 'paused'"},
        {"t,q,p\n<T,Q,P,5\n>", nullptr, "line 2, column 4: '5' is beyond"},
        {"t;q;p\n<T,5;Q.250;P\n>", nullptr, "line 2, column 2: '0.250' has '.'"},
        {"t\tq\tp\n<T\tQ\tP,250\n>", nullptr, "decimals or thousands"},
        {"t,q,p\n0.5,1,1\n" ROWS, nullptr, "line 3: the time 0.5 does not follow 0.5 in line 2"},
        {"t,q1,q2,p1\n<T,Q,P,1\n>", nullptr, "line 1: no column is p2"},
        {"t,q0,q1,p1\n<T,Q,P,1\n>", nullptr, "no column is p0"},
        {"t,q,p,time\n<T,Q,P,1\n>", nullptr,
         "'t' and 'time', can both be t; name each column once in the key columns"},
        {"t,q,p,E\n<T,Q,P,1,\n>", nullptr, "or column 2 if they start with a row name; set the key columns"},
        {"t,x,v\n" ROWS, nullptr, "columns='trajectory t q p'"},
        {"q,p\n<Q,P\n>", nullptr, "set the key time"},
        {ROWS, "trajectory t q p", "line 1 has 3 values, but the key columns has 4"},
        {ROWS, "t x p", "unknown name 'x'"},
        {"t,q (deg),p\n" ROWS "t,q (rad),p\n" LATER_ROWS, nullptr, "lines 1 and 12 differ in their units"},
        {"t,x,v\ns,m,m/s\n" ROWS "t,x,v\ns,mm,mm/s\n" LATER_ROWS, "t q p", "'m' and then in 'mm'"},
        {CLEAN "t,q,note\n" LATER_ROWS, nullptr, "name different coordinates"},
        {"t,q,p\n<01/02/2031 10:00:I,Q,P\n>02/02/2031 10:00:00,1,2\n", nullptr,
         "line 12, column 1: the date changes"},
        {CLEAN "10:00:00,1,2\n", nullptr, "different format"},
        {"t,q,p\n0,1,2\n1,2,3\n", nullptr, "at least 5"},
        {"", nullptr, "no rows"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_input_error(write_table((TableCase){cases[i][0], cases[i][1]}), cases[i][2]);
}

TEST(test_states_are_mapped_by_position_or_name) {
    static const char *const forms[] = {"1.5 2\n3 4", "x;v\n1,5;2\n3;4\n", "1.5,2\n3,4\nEND\n",
                                        "orbit,step,t,p1,q1\n0,0,0,2,1.5\n0,1,1,4,3\n"};
    double *actual = nullptr;
    size_t state_count = 0;
    Error error = {};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        write_text(forms[i]);
        if (!states_read(&test_arena, input_path, 2, &actual, &state_count, &error))
            fail_msg("%s", error.message);
        assert_int_equal(state_count, 2);
        assert_memory_equal(actual, ((double[]){1.5, 2, 3, 4}), 4 * sizeof(double));
        assert_false(states_read(&test_arena, input_path, 4, &actual, &state_count, &error));
        assert_contains(error.message, "a state has 4");
    }
    write_text("q,p\n1,2\n3,\n");
    assert_false(states_read(&test_arena, input_path, 2, &actual, &state_count, &error));
    assert_contains(error.message, "line 3, column 2: no value");
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_clean_table_gives_its_values),
        cmocka_unit_test(test_dialect_does_not_change_content),
        cmocka_unit_test(test_header_forms_name_same_columns),
        cmocka_unit_test(test_header_that_may_hide_coordinate_is_rejected),
        cmocka_unit_test(test_preferred_header_yields_to_columns_if_ambiguous),
        cmocka_unit_test(test_unrelated_name_is_skipped),
        cmocka_unit_test(test_text_around_table_is_skipped),
        cmocka_unit_test(test_concatenated_files_follow_each_header),
        cmocka_unit_test(test_notes_do_not_change_rows),
        cmocka_unit_test(test_label_may_contain_comment_marker),
        cmocka_unit_test(test_commented_out_row_is_skipped),
        cmocka_unit_test(test_row_with_missing_state_is_skipped),
        cmocka_unit_test(test_clock_forms_give_same_steps),
        cmocka_unit_test(test_empty_line_separates_trajectories_without_clock),
        cmocka_unit_test(test_inputs_parameters_and_positions_have_roles),
        cmocka_unit_test(test_rows_without_state_keep_their_time_and_input),
        cmocka_unit_test(test_invalid_table_error_names_location_and_cause),
        cmocka_unit_test(test_states_are_mapped_by_position_or_name),
    };
    return cmocka_run_group_tests(tests, create_input_file, remove_input_file);
}
