//! Who is calling.

/// What a token says of its owner. The default is an anonymous caller.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(default)]
pub struct Identity {
    pub user_name: Option<String>,
    pub user_id: Option<String>,
    pub user_domain_id: Option<String>,
    pub project_id: Option<String>,
    /// The domain's name, which is what Armada puts here (`AuthMiddleware` in api/middleware.py).
    pub project_domain_id: Option<String>,
    pub is_admin_project: bool,
    pub roles: Vec<String>,
}

impl Identity {
    /// With the role that Armada gives to every caller.
    pub(crate) fn roles(&self) -> impl Iterator<Item = &str> {
        self.roles.iter().map(String::as_str).chain(["anyone"])
    }

    /// Whether a credential, as Python would print it, is `value`.
    pub(crate) fn has(&self, key: &str, value: &str) -> bool {
        let credential = match key {
            "user_id" => &self.user_id,
            "user_domain_id" => &self.user_domain_id,
            "project_id" => &self.project_id,
            "project_domain_id" => &self.project_domain_id,
            "is_admin_project" if self.is_admin_project => return value == "True",
            "is_admin_project" => return value == "False",
            "roles" => return self.roles().any(|role| role == value),
            _ => return false,
        };
        credential.as_deref().unwrap_or("None") == value
    }
}
