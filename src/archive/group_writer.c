#include "archive/group_writer.h"

#include "archive/columns.h"
#include "base/strings.h"
#include "io/hdf_arrays.h"

#include <math.h>

// The template is renewed after this many runs, so that it resembles the current ones.
static constexpr size_t MAX_TEMPLATE_USE_COUNT = 128;
// The size of the links to a run's arrays and of their checksums.
static constexpr size_t RESERVED_HEADER_BYTES = 320;

// Every run has an attribute for each column of symsweep 0.1.0. Any other column has one only where it
// applies, since the time of a compaction grows with the number of attributes.
static constexpr char ORIGINAL_COLUMNS[] =
    " id system hamiltonian constants where invariants data columns name model seed budget adam lbfgs "
    "broyden learning_rate final_learning_rate clip batch norm task time q_box p_box train test orbits "
    "points horizon noise hidden init rollout_orbits rollout_steps rollout_step rollout_from n depth "
    "family dimension data_hash starts_hash system_revision model_revision optimiser_revision status "
    "train_mse test_mse relative_mse parameter_count symplectic_defect generator_error energy_error "
    "min_singular_value rollout_rmse energy_drift mass_drift invariant_drift lost_orbits seconds reason "
    "types dataset true_orbits host instruction_set version commit ";

// Strings are labels, which h5py returns as str. symsweep never reads these attributes.
static bool write_column(const HdfFile *hdf, hid_t attribute, const SummaryRow *row, int column) {
    KeyType type = column_get_info(column).type;
    herr_t status = 0;
    if (type == KEY_TYPE_STRING)
        status = H5Awrite(attribute, hdf->label_type, &(const char *){row_get_string(row, column)});
    else if (type == KEY_TYPE_INTEGER)
        status = H5Awrite(attribute, H5T_NATIVE_INT64, &(int64_t){(int64_t)row_get_number(row, column)});
    else
        status = H5Awrite(attribute, H5T_NATIVE_DOUBLE, &(double){row_get_number(row, column)});
    return status >= 0 && H5Aclose(attribute) >= 0;
}

static bool has_same_value(const SummaryRow *a, const SummaryRow *b, int column) {
    if (!column_get_info(column).is_measure)
        return string_equals(row_get_string(a, column), row_get_string(b, column));
    double x = row_get_number(a, column), y = row_get_number(b, column);
    return (x == y || (isnan(x) && isnan(y))) && !signbit(x) == !signbit(y);
}

static bool is_original_column(const char *name) {
    size_t length = strlen(name);
    for (const char *match = ORIGINAL_COLUMNS; (match = strstr(match + 1, name));)
        if (match[-1] == ' ' && match[length] == ' ')
            return true;
    return false;
}

static bool has_attribute(const SummaryRow *row, int column) {
    Column info = column_get_info(column);
    return (info.is_measure ? !isnan(row_get_number(row, column)) : *row_get_string(row, column) != '\0') ||
           is_original_column(info.name);
}

static bool create_column(const HdfFile *hdf, hid_t group, const SummaryRow *row, int column) {
    Column info = column_get_info(column);
    hid_t type = info.type == KEY_TYPE_STRING    ? hdf->label_type
                 : info.type == KEY_TYPE_INTEGER ? H5T_NATIVE_INT64
                                                 : H5T_NATIVE_DOUBLE;
    return write_column(hdf, H5Acreate2(group, info.name, type, hdf->scalar_space, H5P_DEFAULT, H5P_DEFAULT),
                        row, column);
}

// `group` is a copy of the template.
static bool update_column(const GroupWriter *writer, hid_t group, const SummaryRow *row, int column) {
    const char *name = column_get_info(column).name;
    if (has_same_value(row, writer->template_row, column))
        return true;
    if (!has_attribute(writer->template_row, column))
        return !has_attribute(row, column) || create_column(writer->hdf, group, row, column);
    if (!has_attribute(row, column))
        return H5Adelete(group, name) >= 0;
    return write_column(writer->hdf, H5Aopen(group, name, H5P_DEFAULT), row, column);
}

// Leaves free space in the header of `group`. Without it, each link that is added takes a block of its own.
static bool reserve_header_space(const HdfFile *hdf, hid_t group) {
    char padding[RESERVED_HEADER_BYTES] = "";
    memset(padding, ' ', sizeof padding - 1);
    return hdf_write_string(hdf, group, "padding", padding) && H5Adelete(group, "padding") >= 0;
}

static bool create_template(GroupWriter *writer, const SummaryRow *row) {
    const HdfFile *hdf = writer->hdf;
    hid_t group = H5Gcreate_anon(hdf->file, hdf->group_properties, H5P_DEFAULT);
    *writer = (GroupWriter){.hdf = hdf, .template_row = row, .template_group = group};
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (has_attribute(row, column) && !create_column(hdf, group, row, column))
            return false;
    return reserve_header_space(hdf, group);
}

bool group_writer_finish(GroupWriter *writer) {
    bool ok = !writer->template_row || H5Gclose(writer->template_group) >= 0;
    writer->template_row = nullptr;
    return ok;
}

static hid_t create_run_group(GroupWriter *writer, const char *path, const SummaryRow *row) {
    const HdfFile *hdf = writer->hdf;
    if ((writer->template_use_count == MAX_TEMPLATE_USE_COUNT && !group_writer_finish(writer)) ||
        (!writer->template_row && !create_template(writer, row)) || !hdf_remove(hdf, path) ||
        H5Ocopy(writer->template_group, ".", hdf->file, path, hdf->copy_properties, H5P_DEFAULT) < 0)
        return H5I_INVALID_HID;
    writer->template_use_count++;
    hid_t group = H5Gopen2(hdf->file, path, H5P_DEFAULT);
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (!update_column(writer, group, row, column))
            return H5I_INVALID_HID;
    return group;
}

bool group_writer_write(GroupWriter *writer, const char *path, const SummaryRow *row, ArrayList arrays) {
    hid_t group = row ? create_run_group(writer, path, row) : hdf_open_group(writer->hdf, path);
    return group >= 0 && hdf_write_arrays(writer->hdf, group, arrays) && H5Gclose(group) >= 0;
}
