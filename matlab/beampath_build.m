function beampath_build(output_directory)
% BEAMPATH_BUILD  Compiles the MEX function beampath against the installed library.
%
%   beampath_build writes it beside this file, and beampath_build(output_directory) into that directory.
%   pkg-config must find beampath_io; set PKG_CONFIG_PATH if it was installed under a prefix of your own.
  source_directory = fileparts(mfilename('fullpath'));
  if nargin < 1
    output_directory = source_directory;
  end
  library_directory = get_pkg_config_variable('libdir');
  flags = {['-I' get_pkg_config_variable('includedir')], '-D_DEFAULT_SOURCE', '-R2018a', ...
           fullfile(source_directory, 'beampath.c'), fullfile(library_directory, 'libbeampath_io.a'), ...
           fullfile(library_directory, 'libbeampath.a')};
  % module_libs links hidden copies of LAPACK, OpenBLAS and FFTW, so that no call binds to the host's.
  libraries = strsplit(get_pkg_config_variable('module_libs'));
  rpath = ['-Wl,-rpath,' library_directory]; % finds the CUDA module
  if exist('OCTAVE_VERSION', 'builtin')
    if mex(flags{:}, libraries{:}, rpath, '--output', fullfile(output_directory, 'beampath.mex')) ~= 0
      error('beampath:build', 'the MEX function did not compile');
    end
  else
    mex(flags{:}, ['LINKLIBS=' strjoin(libraries) ' $LINKLIBS'], ['LDFLAGS=$LDFLAGS ' rpath], ...
        '-outdir', output_directory);
  end
end

function value = get_pkg_config_variable(name)
  [status, value] = system(['pkg-config --variable=' name ' beampath_io']);
  if status ~= 0
    error('beampath:build', 'pkg-config does not find beampath_io; install it, or set PKG_CONFIG_PATH');
  end
  value = strtrim(value);
end
