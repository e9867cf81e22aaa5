/* Every command, in the order of the help. Included wherever COMMAND is defined. */
COMMAND(paths_command)
COMMAND(beam_command)
COMMAND(calibrate_command)
COMMAND(rebuild_command)
COMMAND(simulate_paths_command)
COMMAND(simulate_beam_command)
COMMAND(info_command)
COMMAND(convert_command)
