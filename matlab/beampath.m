function varargout = beampath(varargin)
% BEAMPATH  Propagation paths and phase-only beams from antenna-array data.
%
%   [paths, summary] = beampath('paths', H, 'freq', [2e9 3e9], 'tx', 'ula:4', 'rx', 'ula:4')
%   [weights, summary] = beampath('beam', X, 'array', 'ula:10', 'look', 10)
%
%   H is frame x tx x rx x freq, or tx x rx x freq; X is frame x element x sample, or element x sample.
%   For another order, name it: 'axes', 'freq,rx,tx,frame'. With X = [], 'beam' nulls the directions in 'null'.
%
%   Options are those of the beampath command (see "man beampath"), as pairs or in a struct, with
%   underscores for dashes. A value is text, a number, [MIN MAX], a matrix of rows, or a file name.
%
%   Each result is a struct of columns, as struct2table accepts. Frames, paths and elements count from 0.
  error('beampath:build', 'run beampath_build once; it compiles the MEX function that shadows this file');
end
