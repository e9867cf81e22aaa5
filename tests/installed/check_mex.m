% Both jobs through the MEX function, against the formulas of the manual.
warning('off', 'beampath:remark');
randn('state', 1);
complex_noise = @(varargin) complex(randn(varargin{:}), randn(varargin{:})) / sqrt(2);

function assert_error(identifier, expected_text, varargin)
  try
    beampath(varargin{:});
  catch exception
    assert(exception.identifier, identifier);
    assert(~isempty(strfind(exception.message, expected_text)), exception.message);
    return
  end
  error('expected an error containing "%s"', expected_text);
end

c = 299792458;
f = linspace(5e9, 5.2e9, 64)';
tx = reshape([-0.5 0.5], 1, 1, 2) * c / mean(f) / 2;
rx = (-1.5:1.5) * c / mean(f) / 2;
distance = reshape(10:12, 1, 1, 1, 3);
H = exp(-2j * pi * f .* (distance - tx * sind(-20) - rx * sind(35)) / c) + 0.02 * complex_noise(64, 4, 2, 3);
link = struct('freq', f, 'tx', 'ula:2', 'rx', [0 * rx; rx; 0 * rx]', 'axes', 'freq,rx,tx,frame');

[paths, summary] = beampath('paths', H, link);
assert(paths.frame, [0; 1; 2]);
assert(paths.distance_m, [10; 11; 12], 0.01);
assert([paths.aod_deg paths.aoa_deg], repmat([-20 35], 3, 1), 0.3);
assert(summary.status, {'ok'; 'ok'; 'ok'});
assert(beampath('paths', single(H), link, 'threads', int8(1), 'relative', false, 'aoa', []), paths);
assert(beampath('paths', permute(H, [4 3 2 1]), rmfield(link, 'axes')), paths);
single_frame = beampath('paths', H(:, :, :, 1), link, 'freq', [5e9 5.2e9], 'aoa', [0 60], 'max_paths', 2);
assert(single_frame.aoa_deg, paths.aoa_deg(1), 0.01);

steering = @(azimuth) exp(1j * pi * (-3.5:3.5)' * sind(azimuth));
X = steering([0 40]) * ([3; 30] .* complex_noise(2, 100)) + complex_noise(8, 100);
[beam, summary] = beampath('beam', X, 'array', 'ula:8', 'look', 0);
gain_db = 20 * log10(abs(complex(beam.weight_re, beam.weight_im)' * steering([0 40])) / 8);
assert(gain_db(1) > -1 && gain_db(2) < -35);
assert(summary.interferer_az_deg{1}, 40, 0.5);
beam = beampath('beam', [], 'array', 'ula:8', 'null', [25; -40]);
assert(abs(complex(beam.weight_re, beam.weight_im)' * steering([25 -40])) < 0.05);

warning('error', 'beampath:remark');
assert_error('beampath:remark', 'frame 1: skipped', 'beam', cat(3, X, 0 * X), 'array', 'ula:8', ...
        'axes', 'element,sample,frame');
assert_error('beampath:data', 'phase is needed', 'paths', abs(H), link);
assert_error('beampath:data', 'try --axes freq,rx,tx,frame', 'paths', H, rmfield(link, 'axes'));
assert_error('beampath:data', 'full single or double', 'beam', sparse(X), 'array', 'ula:8');
assert_error('beampath:data', 'full single or double', 'beam', {X}, 'array', 'ula:8');
assert_error('beampath:usage', 'no option --colour', 'paths', H, link, 'colour', 1);
assert_error('beampath:usage', 'text or numbers', 'paths', H, link, 'aoa', {1});
assert_error('beampath:usage', 'pairs', 'paths', H, link, 'aoa');
assert_error('beampath:usage', 'usage: beampath(', 'path', H);
assert_error('beampath:file', 'absent.csv', 'paths', H, link, 'rx', 'absent.csv');
disp('all passed');
