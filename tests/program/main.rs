//! Runs the program as users do. One binary holds all of these tests, so that it links once.

mod support;

mod completing;
mod counting;
mod listing;
