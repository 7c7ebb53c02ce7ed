//! Short role sessions.

use aws_config::SdkConfig;
use weir_core::protocol::Session;

use crate::Error;

/// The most that STS gives a role assumed from another role.
const SESSION_SECONDS: i32 = 3600;

pub struct Roles(aws_sdk_sts::Client);

impl Roles {
    pub fn new(config: &SdkConfig) -> Self {
        Self(aws_sdk_sts::Client::new(config))
    }

    pub async fn assume(
        &self,
        role: &str,
        session_name: &str,
        external_id: Option<&str>,
        policy: Option<String>,
    ) -> Result<Session, Error> {
        let action = || format!("assume {role}");
        let request = (self.0.assume_role())
            .role_arn(role)
            .role_session_name(session_name)
            .duration_seconds(SESSION_SECONDS)
            .set_external_id(external_id.map(str::to_owned))
            .set_policy(policy);
        let answer = request.send().await.map_err(|error| Error::sdk(action(), &error))?;
        let credentials =
            answer.credentials.ok_or_else(|| Error::new(action(), "STS sent no credentials"))?;
        Ok(Session {
            access_key_id: credentials.access_key_id,
            secret_access_key: credentials.secret_access_key,
            session_token: credentials.session_token,
            expires: credentials.expiration.secs().try_into().unwrap_or(0),
        })
    }
}
