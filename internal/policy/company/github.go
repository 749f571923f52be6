package company

import (
	"regexp"
	"slices"
	"strings"
)

var plainRepository = regexp.MustCompile(`^[\w-]+/[\w.-]*[\w-][\w.-]*$`)

// RepositoryName gives each spelling of owner/repo the same form. It is "" for any other text.
func RepositoryName(text string) string {
	name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".git")
	if !plainRepository.MatchString(name) {
		return ""
	}
	return name
}

const (
	// GitHubCodeSearch names no repository, and returns files of any.
	GitHubCodeSearch = "search_code"
	// GitHubFileContents returns a file, or one level of a folder.
	GitHubFileContents = "get_file_contents"
)

var gitHubFileTools = map[string]FileArguments{
	GitHubFileContents:                {"path": ListFolder},
	"get_file_blame":                  {"path": ReadFiles},
	"create_or_update_file":           {"path": WriteFiles},
	"delete_file":                     {"path": WriteFiles},
	"push_files":                      {"files.path": WriteFiles},
	"add_comment_to_pending_review":   {"path": ReadFiles},
	"add_pull_request_review_comment": {"path": ReadFiles},
}

// GitHub's tools that return no file's content.
var gitHubOtherTools = strings.Fields(`
	issue_read issue_write sub_issue_write get_issue get_issue_comments create_issue update_issue add_issue_comment
	list_issues list_issue_fields list_issue_types search_issues get_label list_label label_write
	get_pull_request get_pull_request_status get_pull_request_reviews create_pull_request update_pull_request
	list_pull_requests search_pull_requests merge_pull_request update_pull_request_branch pull_request_review_write
	create_branch list_branches list_commits list_tags get_tag list_releases get_latest_release get_release_by_tag
	list_discussions list_discussion_categories get_discussion get_discussion_comments
	list_repository_collaborators list_notifications`)

// The methods of pull_request_read that return no diff.
var pullRequestMethods = []string{"get", "get_status", "get_commits", "get_reviews", "get_comments", "get_check_runs"}

// RepositoryPaths says which arguments are paths in the repository that a call names.
// It is nil for a call that could return any of that repository's files, as that of an unknown tool could.
func (e *Entry) RepositoryPaths(arguments map[string]any) FileArguments {
	method, _ := arguments["method"].(string)
	switch {
	case e.Files != nil:
		return e.Files
	case slices.Contains(gitHubOtherTools, e.ToolName),
		e.ToolName == "pull_request_read" && slices.Contains(pullRequestMethods, method):
		return FileArguments{}
	}
	return gitHubFileTools[e.ToolName]
}
