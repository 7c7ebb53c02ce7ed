//! The `weir` command.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod offline;
mod online;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Indexing makes many small allocations on several threads, which the C library's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Terraform and OpenTofu delivery for AWS
#[derive(Debug, Parser)]
#[command(version)]
struct Arguments {
    /// The git repository, bare or not, for commands that read one
    #[arg(short = 'C', global = true, value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    scope: online::Scope,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Online(online::Command),
    #[command(flatten)]
    Offline(offline::Command),
}

fn main() -> ExitCode {
    let Arguments { directory, json, scope, command } = Arguments::parse();
    let result = match command {
        Command::Online(command) => online::run(command, scope, json).map(|()| ExitCode::SUCCESS),
        Command::Offline(command) => offline::run(command, &directory, json),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {}", weir_render::text::block(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
