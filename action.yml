name: HIVE
description: Turns an issue into a pull request with its evidence, or judges a pull request.
inputs:
  command:
    description: build, for the issue that has just been labelled; or verify, for the pull request.
    required: true
  number:
    description: The issue or the pull request. By default, the event's.
    default: ${{ github.event.issue.number || github.event.pull_request.number }}
  label:
    description: For build, the label that someone with write access must have set.
    default: hive
  token:
    description: The forge's token. It is not given to the project's code.
    default: ${{ github.token }}
  flags:
    description: More flags for the command, separated by spaces, such as --budget-usd 5.
    default: ""
outputs:
  result:
    description: The path of the command's JSON.
    value: ${{ steps.hive.outputs.result }}
runs:
  using: composite
  steps:
    - name: Install HIVE and its sandbox
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        # Ubuntu forbids the user namespaces that the sandbox needs. The runner is thrown away after the job.
        sudo sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0 || true
        pipx install "$GITHUB_ACTION_PATH"
    - name: Run HIVE
      id: hive
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        NUMBER: ${{ inputs.number }}
        LABEL: ${{ inputs.label }}
        FLAGS: ${{ inputs.flags }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        read -ra flags <<<"$FLAGS"
        case $COMMAND in
          build) subject=(--issue "$NUMBER" --label "$LABEL" --pr) ;;
          verify) subject=(--pr "$NUMBER") ;;
          *) echo "The command must be build or verify." >&2; exit 2 ;;
        esac
        echo "result=$RUNNER_TEMP/hive.json" >>"$GITHUB_OUTPUT"
        status=0
        hive "$COMMAND" "${subject[@]}" --comment --yes --json "${flags[@]}" >"$RUNNER_TEMP/hive.json" || status=$?
        hive report --markdown >>"$GITHUB_STEP_SUMMARY" 2>/dev/null || true
        exit "$status"
