//! Rules of the secure join.

mod configuration;
mod join;
