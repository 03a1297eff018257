//! Runs the built binary against a real cluster, with only the permissions that the chart grants.

#![cfg(test)]

mod configuration;
mod connection;
mod encodings;
mod every_format;
mod eviction;
mod fairness;
mod faults;
mod gang_states;
mod hints;
mod inspect;
mod leadership;
mod owners;
mod structure;
mod verdicts;
mod waiting;
mod webhook;
mod workloads;
