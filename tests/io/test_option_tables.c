/* The tables of options: dialects, names, units and index columns. */
#include "check.h"
#include "core/numeric.h"
#include "io/settings/csv.h"
#include <string.h>

#define CORRECTION "gain_db,phase_deg[,delay_ns,freq_hz]"

static bp_status check_table(const char *text, const char *columns, size_t count, const double *expected) {
    bp_arena arena = {};
    bp_option_table table = {};
    bp_status status =
        bp_csv_parse_table((bp_bytes){(char *)text, strlen(text)}, columns, &arena, &table, &test_error);
    if (status == BP_OK)
        assert_int_equal(table.values.shape.size[0] * table.values.shape.size[1], count);
    for (size_t i = 0; status == BP_OK && i < count; i++)
        assert_near(((const double *)table.values.data)[i], expected[i], 1e-12 * fabs(expected[i]));
    bp_arena_free(&arena);
    return status;
}

#define assert_table(text, columns, ...)                                                                     \
    assert_ok(check_table(text, columns, BP_COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__}))

static void test_dialects_are_parsed(UNUSED void **state) {
    const char *const positions[] = {
        "0,1.5,-2\n3,4,5",
        "\ufeffx,y,z\r\n0,1.5,-2,\r\n\r\n,,\r\n3,4,5,\r\n",
        "Array B, surveyed in mm\rDate:,2024\rX;Y;Z\r0;1,5;-2\r3;4;5\r",
        "# x y z\n  0.0e0   1.5  -2\n# spare\n3 4 +5 \n",
        "x (cm) y (cm) z (cm)\n0 150 -200\n300 400 500\n",
        "name\tZ [mm]\tx_mm\ty_m\nfirst\t-2000\t0\t1.5\nsecond\t5000\t3000\t4\n",
        ",x,y,z\n,mm,mm,m\n0,0,1500,\u22122\n1,3000,4000,5\n",
        "x,y,z,note\n0,1.5,-2,\"was\n7,8,9\n\"\n3,4,5\n",
        "east,north,up\n\"0\",\"1,5\",\"-2\"\n3, 4, 5\n",
        "x,y,z,note\n0,1.5,-2,a; b\n3,4,5,c; d\n",
        "x,y,z\n-,-,[-]\n0,1.5,-2\n3,4,5\n",
        "Surveyed positions\n0,1.5,-2\n3,4,5\n",
        "mm,mm,mm\n0,1500,-2000\n3000,4000,5000\n",
        "# x, y, z\ny,x,z\n# z\n1.5,0,-2\n4,3,5\n",
        "X position / km,Y position / km,Z position in \u00b5m\n0,0.0015,-2e6\n0.003,0.004,5e6\n",
        "name,x,y,z\nA,0,1.5,-2\nB,3,4,5\nTotal:,3,5.5,3\n",
    };
    for (size_t i = 0; i < BP_COUNT(positions); i++)
        assert_table(positions[i], "x,y,z", 0, 1.5, -2, 3, 4, 5);
    assert_table("1e9,2e9,3e9\n", "freq", 1e9, 2e9, 3e9);
}

static void test_names_and_units_are_applied(UNUSED void **state) {
    assert_table("Frequency (GHz)\n2.4\n2.5\n", "freq", 2.4e9, 2.5e9);
    assert_table("# measured in MHz\n2400\n2500\n", "freq", 2.4e9, 2.5e9);
    assert_table("frame,look_el_deg,Look azimuth [\u00b0]\n0,5,10\n", "az[,el]", 10, 5);
    assert_table("azimuth,zenith angle\n10,60\n", "az[,el]", 10, 30);
    assert_table("az_rad\n1\n", "az[,el]", 180 / M_PI);
    assert_table("offset (\u03bcs)\n0\n125\n", "offset_s", 0, 125e-6);
    assert_table("seconds\n0\n2\n", "offset_s", 0, 2);
    assert_table("amplitude_db\n0\n-20\n", "amplitude", 1, 0.1);
    assert_table("phase,magnitude\n30,0.1\n", CORRECTION, -20, 30);
    assert_table("-3,30\n", CORRECTION, -3, 30);
    assert_table("imag,real\n10,0\n", CORRECTION, 20, 90);
    assert_table("element,delay (ps)\n0,500\n", CORRECTION, 0, 0, 0.5);
    assert_table("phase,freq_ghz\n30,5\n", CORRECTION, 0, 30, 0, 5e9);
    assert_table("State,Insertion loss (dB),Phase shift\n3,2,45\n", "code,gain_db,phase_deg", 3, -2, 45);
}

static void test_index_columns_order_the_rows(UNUSED void **state) {
    assert_table("frame,az\n2,30\n0,10\n1,20\n", "az[,el]", 10, 20, 30);
    assert_table("Antenna no.,taper\n2,0.5\n1,1\n", "amplitude", 1, 0.5);
    assert_table("antenna,taper\nB,0.5\nA,1\n", "amplitude", 0.5, 1);
    assert_table("rx,tx,seconds\n0,0,1\n0,1,3\n1,0,2\n1,1,4\n", "offset_s", 1, 2, 3, 4);
    assert_table("index,freq\n0,5\n1,6\n-1,4\n", "freq", 5, 6, 4);
}

static void test_ambiguous_tables_are_rejected(UNUSED void **state) {
    const char *const cases[][3] = {
        {"x,y,z", "x,y,z\n#REF!,0,0\n1,2,3\n", "line 2: x is '#REF!'"},
        {"x,y,z", "1,2,3\n4,5\n", "line 2 is truncated"},
        {"x,y,z", "x,y,z,id\n1,2,3,0\n4,5,6", "line 3 is truncated"},
        {"x,y,z", "1,2,3\n4,,5\n", "line 2 has no value for y"},
        {"x,y,z", "0,1,2,3\n", "a header that names them"},
        {"x,y,z", "y,x,height\n1,2,3\n", "no column 'z'"},
        {"x,y,z", "a,b,c\n1,2,3\n", "x is named x|posx"},
        {"x,y,z", "x,y,z,X\n1,2,3,4\n", "both 'x' and 'X'"},
        {"x,y,z", "x,y,z (mm)\n1,2,3\n", "none for x"},
        {"x,y,z", "x (wavelengths),y,z\n1,2,3\n", "x is in wavelengths but y is not"},
        {"x,y,z", "x (yards),y,z\n1,2,3\n", "'x (yards)': the unit is not valid"},
        {"x,y,z", "x,y,z\nyd,mm,mm\n1,2,3\n", "unit is not valid"},
        {"x,y,z", "x_m,y_m,z_m\nmm,mm,mm\n1,2,3\n", "contradicts"},
        {"x,y,z", "element,x,y,z\n0,1,2,3\n0,4,5,6\n", "lines 2 and 3 both have element 0"},
        {"x,y,z", "x,y,z\nyd,yd,yd\n1,2,3\n", "line 2: x is 'yd'"},
        {"x,y,z", "a,b,c\n# spare\n1,2,3\n", "no column 'x'"},
        {"code,gain_db,phase_deg", "code,gain\n0,1\n", "no column 'phase_deg'"},
        {"az[,el]", "nan\n10\n", "line 1"},
        {"az[,el]", "10\n10,5\n", "line 2 has 2 values"},
        {"az[,el]", "az\nabout 10\n20\n", "line 2: az is 'about 10'"},
        {"az[,el]", "frame,az\n0,10\n2,20\n", "no row has frame 1"},
        {"az[,el]", "frame,bearing\n0,10\n", "'bearing' is not a known name"},
        {"az[,el]", "az,theta\n0,10\n", "'theta' is ambiguous"},
        {"freq", "MHz\n\"5,170\"\n", "thousands"},
        {"freq", "freq\n", "no rows"},
        {CORRECTION, "gain,phase,delay_samples\n1,2,3\n", "rename it to delay_ns"},
        {CORRECTION, "g,phase\n1,2\n", "no column 'gain_db'"},
        {CORRECTION, "re,phase\n1,2\n", "no column 'gain_im'"},
        {CORRECTION, "gain,phase,delay\n1,2,3\n", "unit is missing"},
        {CORRECTION, "magnitude,phase\n-3,2\n", "unit dB"},
    };
    for (size_t i = 0; i < BP_COUNT(cases); i++)
        assert_fails(check_table(cases[i][1], cases[i][0], 0, nullptr), BP_ERROR_DATA, cases[i][2]);
}

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dialects_are_parsed),
        cmocka_unit_test(test_names_and_units_are_applied),
        cmocka_unit_test(test_index_columns_order_the_rows),
        cmocka_unit_test(test_ambiguous_tables_are_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
