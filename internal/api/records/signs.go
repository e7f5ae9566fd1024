package records

// Sign is a stable code for one part of the evidence on a node.
type Sign string

// The signs. The first two come from the status command, for a node that the leader's record does not have.
const (
	NoTrouble       Sign = "no_trouble"
	NothingRecorded Sign = "nothing_recorded"

	ProvedOff        Sign = "proved_off"
	Silent           Sign = "silent"
	NeverPosted      Sign = "never_posted"
	Late             Sign = "late"
	FoundUnknown     Sign = "unknown_at_first_sight"
	RenewsOnly       Sign = "renews_only"
	ReportsNotReady  Sign = "not_ready"
	IsDegraded       Sign = "degraded"
	RuleHolds        Sign = "condition_rule"
	RulePending      Sign = "condition_pending"
	UnderRepair      Sign = "under_repair"
	ForeignTaint     Sign = "foreign_taint"
	LeftOutOfService Sign = "left_out_of_service"
	StuckPods        Sign = "stuck_pods"
	WriteFails       Sign = "write_fails"
)
