//! CodeCommit, under the function's own role.

use std::time::{Duration, UNIX_EPOCH};

use aws_credential_types::Credentials;
use aws_sigv4::sign::v4;
use jiff::Timestamp;
use weir_aws::{Error, SdkConfig};
use weir_core::hash::Hash;
use weir_core::ids::CommitId;
use weir_core::settings::Repository;

use crate::Remote;

pub struct CodeCommit {
    client: aws_sdk_codecommit::Client,
    config: SdkConfig,
}

impl CodeCommit {
    pub fn new(config: &SdkConfig) -> Self {
        Self { client: aws_sdk_codecommit::Client::new(config), config: config.clone() }
    }

    pub async fn tip(&self, repository: &Repository) -> Result<Option<CommitId>, Error> {
        let request =
            self.client.get_branch().repository_name(&repository.name).branch_name(&repository.branch);
        let action = format!("read the branch {} of {}", repository.branch, repository.name);
        match request.send().await.map_err(|error| Error::sdk(action, &error)) {
            Ok(answer) => Ok(answer.branch.and_then(|branch| branch.commit_id).map(CommitId::from)),
            Err(error) if error.code.as_deref() == Some("BranchDoesNotExistException") => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn remote(&self, repository: &Repository) -> Result<Remote, Error> {
        let action = || format!("find the clone URL of {}", repository.name);
        let answer = self.client.get_repository().repository_name(&repository.name).send().await;
        let metadata = answer.map_err(|error| Error::sdk(action(), &error))?.repository_metadata;
        let url = metadata.and_then(|metadata| metadata.clone_url_http).unwrap_or_default();
        let parsed = reqwest::Url::parse(&url).map_err(|error| Error::caused(action(), &error))?;

        let credentials = weir_aws::credentials(&self.config).await?;
        let user = match credentials.session_token() {
            Some(token) => format!("{}%{token}", credentials.access_key_id()),
            None => credentials.access_key_id().to_owned(),
        };
        let password = password(&credentials, weir_aws::region(&self.config)?, &parsed, Timestamp::now());
        Ok(Remote::basic(url, &user, &password))
    }
}

/// CodeCommit's variant of SigV4: the method is `GIT`, with no payload hash and no `Z` in the time.
fn password(credentials: &Credentials, region: &str, url: &reqwest::Url, now: Timestamp) -> String {
    let (time, date) = (now.strftime("%Y%m%dT%H%M%S"), now.strftime("%Y%m%d"));
    let request = format!("GIT\n{}\n\nhost:{}\n\nhost\n", url.path(), url.host_str().unwrap_or_default());
    let scope = format!("{date}/{region}/codecommit/aws4_request");
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", Hash::of_bytes(request.as_bytes()));
    let day = UNIX_EPOCH + Duration::from_secs(now.as_second().cast_unsigned());
    let key = v4::generate_signing_key(credentials.secret_access_key(), day, region, "codecommit");
    format!("{time}Z{}", v4::calculate_signature(key, text.as_bytes()))
}
