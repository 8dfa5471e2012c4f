//! Runs the program as users do. One binary holds all of these tests, so that it links once.

mod support;

mod aggregation;
mod completing;
mod control;
mod counting;
mod formats;
mod listing;
mod options;
mod recording;
mod targets;
mod events;
mod footprint;
mod formats;
mod listing;
mod live;
mod metrics;
mod options;
mod regions;
mod targets;
