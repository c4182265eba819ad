"""More of the authority's tests, on PostgreSQL this time. `make test-fleet` runs these."""

from EndToEnd.authority.authority_postgres import postgres_authority  # noqa: F401
from EndToEnd.authority.slow_authority import (  # noqa: F401
    test_an_address_is_limited_whatever_accounts_it_tries_and_whatever_it_claims_to_be,
)
from EndToEnd.authority.test_authority import (  # noqa: F401
    test_a_check_in_carries_the_time_the_policy_and_the_newest_revision,
    test_rule_21_a_revoked_device_hears_so_before_anything_else,
)
from EndToEnd.authority.test_authority_commands import (  # noqa: F401
    test_a_name_stays_text_in_sql_and_in_the_uri,
    test_the_audit_log_tells_who_did_what_in_order_and_holds_no_secret,
)
from EndToEnd.authority.test_authority_data import (  # noqa: F401
    test_a_document_appears_only_whole_and_only_from_its_own_devices_upload,
    test_a_sync_brings_only_what_has_changed_removals_and_documents_included,
    test_a_write_over_an_unseen_version_is_refused_whole,
)
from EndToEnd.authority.test_authority_sign_in import (  # noqa: F401
    test_guesses_made_at_once_are_all_counted,
)
