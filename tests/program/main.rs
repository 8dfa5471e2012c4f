//! Runs the program as users do. One binary holds all of these tests, so that it links once.

mod support;

mod aggregation;
mod cleanup;
mod comparing;
mod completing;
mod conformance;
mod containers;
mod control;
mod counting;
mod deploying;
mod events;
mod faults;
mod footprint;
mod formats;
mod layering;
mod library;
mod limits;
mod listing;
mod live;
mod machines;
mod manual;
mod metrics;
mod notes;
mod oldest_kernel;
mod options;
mod outputs;
mod page;
mod parallel_jobs;
mod passes;
mod permissions;
mod ranking;
mod rates_and_totals;
mod recording;
mod regions;
mod repeats;
mod sensors;
mod serving;
mod tables;

mod targets;
mod task_rows;
mod terminal_table;
mod waits;
