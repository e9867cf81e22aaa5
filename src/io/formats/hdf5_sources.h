/* Validation of the other files that hold the values of an HDF5 dataset. */
#ifndef BP_IO_FORMATS_HDF5_SOURCES_H
#define BP_IO_FORMATS_HDF5_SOURCES_H

#include "io/read/reader.h"
#include <hdf5.h>

constexpr unsigned BP_HDF5_READ_ONLY = 0; /* H5F_ACC_RDONLY, whose macro would call the library directly */

/* HDF5 silently returns a fill value where the source of a virtual dataset is missing, or an external raw
 * file is too short. This fails instead, and adds the files to reader->sources. The caller holds the HDF5
 * lock. */
bp_status bp_hdf5_check_sources(bp_reader *reader, hid_t dataset, bp_error *error);

#endif
