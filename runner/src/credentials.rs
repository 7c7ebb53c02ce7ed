//! Hands the broker's sessions to the tool as `credential_process` profiles.
//!
//! Each profile prints a file that the runner keeps fresh. So the SDKs renew a session however
//! long an apply takes, and a saved plan holds only a profile's name.

use std::fmt::Write as _;
use std::{fs, io};

use weir_core::protocol::{Session, Sessions};

use crate::workspace::ROOT;

pub const STATE_PROFILE: &str = "weir-state";

pub fn read_profile(place: usize) -> String {
    format!("weir-read-{place}")
}

pub fn config_file() -> String {
    format!("{ROOT}/aws/config")
}

pub fn install(sessions: &Sessions) -> io::Result<()> {
    fs::create_dir_all(format!("{ROOT}/aws"))?;
    let own = [("default".to_owned(), &sessions.provider), (STATE_PROFILE.to_owned(), &sessions.state)];
    let reads = sessions.reads.iter().enumerate().map(|(place, session)| (read_profile(place), session));
    let mut config = String::new();
    for (profile, session) in own.into_iter().chain(reads) {
        let file = format!("{ROOT}/aws/{profile}.json");
        replace(&file, &process_output(session)?)?;
        let section = if profile == "default" { "" } else { "profile " };
        let _ = writeln!(config, "[{section}{profile}]\ncredential_process = cat {file}");
    }
    replace(&config_file(), &config)
}

fn process_output(session: &Session) -> io::Result<String> {
    let expires = jiff::Timestamp::from_second(session.expires.cast_signed()).map_err(io::Error::other)?;
    let output = serde_json::json!({
        "Version": 1,
        "AccessKeyId": session.access_key_id,
        "SecretAccessKey": session.secret_access_key,
        "SessionToken": session.session_token,
        "Expiration": expires.to_string(),
    });
    Ok(output.to_string())
}

/// A reader sees the old file or the new one, never half of one.
fn replace(path: &str, text: &str) -> io::Result<()> {
    let draft = format!("{path}.new");
    fs::write(&draft, text)?;
    fs::rename(draft, path)
}
