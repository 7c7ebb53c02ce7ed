//! Links to a file on its git host, and to a report.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use weir_core::ids::{CommitId, RepositoryId, RunId};
use weir_core::keys;
use weir_core::settings::{Host, Settings};

const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// `None` if the repository has left the settings.
pub fn source(
    settings: &Settings,
    id: &RepositoryId,
    commit: &CommitId,
    file: &str,
    line: Option<u32>,
) -> Option<String> {
    let repository = settings.repositories.get(id)?;
    let (name, file, region) = (&repository.name, utf8_percent_encode(file, PATH), &settings.region);
    Some(match repository.host {
        Host::GitHub => {
            let anchor = line.map(|line| format!("#L{line}")).unwrap_or_default();
            format!("{}/{name}/blob/{commit}/{file}{anchor}", github_site(&settings.github_api_url))
        }
        Host::CodeCommit => {
            let lines = line.map(|line| format!("&lines={line}-{line}")).unwrap_or_default();
            let path = format!("codesuite/codecommit/repositories/{name}/browse/{commit}/--/{file}");
            format!("{}/{path}?region={region}{lines}", console(settings))
        }
    })
}

/// The report's page in the S3 console, which asks for a sign-in and then offers to open it.
pub fn report(settings: &Settings, repository: &RepositoryId, run: &RunId) -> String {
    let (bucket, key) = (&settings.store_bucket, keys::report(repository, run));
    format!("{}/s3/object/{bucket}?region={}&prefix={key}", console(settings), settings.region)
}

fn console(settings: &Settings) -> String {
    let domain = match settings.partition.as_str() {
        "aws-cn" => "console.amazonaws.cn",
        "aws-us-gov" => "console.amazonaws-us-gov.com",
        _ => "console.aws.amazon.com",
    };
    format!("https://{}.{domain}", settings.region)
}

/// Enterprise Server has its API under a path, and GitHub's own hosts under a subdomain.
fn github_site(api: &str) -> String {
    api.strip_suffix("/api/v3").map_or_else(|| api.replacen("://api.", "://", 1), str::to_owned)
}
