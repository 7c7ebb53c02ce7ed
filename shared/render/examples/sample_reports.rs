//! Writes the reports that `tests/browser` opens into the folder that is its argument.

#[path = "../tests/report/runs.rs"]
mod runs;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder"))?);
    fs::create_dir_all(&folder)?;
    for (name, run) in
        [("deploy", runs::deploy()), ("hostile", runs::hostile()), ("large", runs::large(20_000))]
    {
        fs::write(folder.join(format!("{name}.html")), run.html())?;
    }
    Ok(())
}
