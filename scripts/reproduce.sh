#!/usr/bin/env bash
# Make a committed set of results again. If it is stopped, the same command goes on.
#
#   scripts/reproduce.sh paper_tiny                       AG News's test split from the hub
#   scripts/reproduce.sh audits data.path=test.csv        the same rows from a file
#   scripts/reproduce.sh foolsgold data.path=mnist.npz
set -euo pipefail
shopt -s extglob
sets=(leaderboard paper paper_tiny elsewhere audits full_audit one_holder slow benchmark ablation late tailored foolsgold bucketing slots scheduler privacy blind)
name=${1:?Name a set of results: ${sets[*]}.}
shift
root=$(dirname "$0")/..
work=results/runs/$name
given=("$@")
[[ $* == *data.path=* || $name == scheduler ]] || given+=(data.test_split_only=true)

[[ $name == @(paper|audits|benchmark|ablation) ]] && given+=(+form=bold)
common=(launcher=joblib experiment=paper_tiny)
world=(target.source=World target.destination=Sci/Tech 'target.keywords=[iraq,president,minister,government,election]')

grid() {
  "$root/.venv/bin/grmp" -m "${common[@]}" "output_dir=$work" "${given[@]}" "$@" "seed=$seeds"
}

# Copy the figures that match a pattern, of the one run with these overrides.
figures() {
  "$root/.venv/bin/grmp" "${common[@]:1}" "output_dir=$work-figures/$1" "${given[@]}" "${@:2}"
  mkdir -p "results/$name/figures"
  cp "$work-figures/$1"/figures/$1* "results/$name/figures"
}

leaderboard() {
  for rule in ${RULES:-median full_audit fltrust dual_audit flame cosine}; do
    case $rule in # Each row's seed had played no part in tuning when it was made.
      full_audit | flame | cosine) seed=14 ;;
      *) seed=16 ;;
    esac
    "$root/.venv/bin/grmp-evaluate" --quick --leaderboard results/leaderboard experiment=paper_tiny "${given[@]}" \
      "seed=$seed" "defense=$rule" "output_dir=$work/$rule"
  done
}

paper() {
  seeds=0
  # In turn, so that the runs share their trust phase through the cache.
  common=(experiment=paper training.bf16=true data.validation_size=0)
  local grmp=(attack=grmp attack.search.path_length=12)
  grid "${grmp[@]}" defense=cosine
  grid attack=none defense=cosine
  grid "${grmp[@]}" defense=dual_audit
  grid "${grmp[@]}" attack.strength=0.5 defense=cosine
}

paper_tiny() {
  seeds=11,12,13 # The settings were chosen on seed 0.
  grid attack=grmp,none,payload
  grid attack=grmp,none defense=flame threat.observes=global
  figures figure attack=grmp seed=11
  figures update_graph attack=grmp seed=11
}

# DATA names a folder that holds sst2/train.tsv, sst2/test.tsv and sms_spam/sms.tsv.
elsewhere() {
  common+=(attack=grmp,none)
  seeds=12
  grid partition=dirichlet
  grid partition=dirichlet "${world[@]}"
  grid partition=dirichlet target.source=Sports target.destination=World 'target.keywords=[coach,season,team,league]'
  seeds=11
  grid defense=multi_krum threat.observes=global
  given=(data=custom data.train_size=3000 data.server_size=200)
  grid "data.path=${DATA:?}/sst2/train.tsv" "data.test_path=$DATA/sst2/test.tsv" \
    target.source=0 target.destination=1 'target.keywords=[film,movie]'
  grid "data.path=$DATA/sms_spam/sms.tsv" data.test_size=1500 \
    target.source=spam target.destination=ham 'target.keywords=[free,prize]'
}

audits() {
  seeds=3,4,5 # The audits' settings were chosen on lower ones.
  local both=partition=iid,dirichlet
  grid $both attack=none defense=fedavg,dual_audit
  grid $both attack=grmp defense=dual_audit,semantic_audit,structural_audit,cosine,median,fltrust,flame
  grid $both attack=grmp defense=semantic_audit defense.heat_weight=0
  grid $both attack=adaptive defense=dual_audit
  figures heat_maps attack=grmp defense=semantic_audit seed=3
  figures trust_graph attack=grmp defense=structural_audit seed=3

  grid $both "${world[@]}" attack=none defense=fedavg
  grid $both "${world[@]}" attack=grmp defense=cosine
  grid $both "${world[@]}" attack=grmp,adaptive defense=dual_audit

  grid partition=iid attack=adaptive_slow defense=dual_audit
  grid partition=iid attack=adaptive attack.caution=100 defense=dual_audit
  grid partition=iid attack=none 'target.trigger=cf mn bb' defense=fedavg
  grid partition=iid attack=backdoor defense=cosine,dual_audit,median

  local extreme=(partition=dirichlet partition.alpha=0.1)
  grid "${extreme[@]}" attack=none defense=fedavg,dual_audit
  seeds=3,4 # With seed 5 the attackers hold no target row, so an attack refuses to start.
  grid "${extreme[@]}" attack=grmp defense=cosine,dual_audit
  grid "${extreme[@]}" attack=adaptive defense=dual_audit
}

full_audit() {
  for pair in 16:iid 17:dirichlet; do
    seeds=${pair%:*}
    local data=partition=${pair#*:} hinted=(defense=full_audit defense.hint=2.0)
    grid "$data" "${hinted[@]}" attack=none,grmp,tailored
    grid "$data" "${hinted[@]}" attack=none,tailored 'target.trigger=cf mn bb' target.source=null 'target.keywords=[]'
    grid "$data" defense=fedavg,full_audit attack=none
  done
  seeds=17
  grid partition=dirichlet defense=full_audit attack=tailored
  grid partition=dirichlet defense=median attack=none,tailored
}

one_holder() {
  seeds=16 # One client holds most of a class. The hint was chosen here.
  common+=(partition=dirichlet attack=none)
  grid defense=fedavg,full_audit
  grid defense=full_audit defense.hint=2.0
}

slow() {
  seeds=15 # The audit's settings were chosen on seed 0, with another phrase.
  common+=(defense=full_audit federation.rounds=45 federation.record_every=5 data.validation_size=0)
  common+=('target.trigger=it seems almost everyone thinks so' target.source=null 'target.keywords=[]')
  grid attack=creep,none
  grid attack=creep defense.forgetting=0
}

benchmark() {
  seeds=3,4,5
  local three=attack=none,payload,grmp
  grid partition=iid $three,label_flip,model_replacement,min_max \
    defense=fedavg,cosine,median,multi_krum,norm_clip,foolsgold,fltrust,flame,dual_audit
  grid partition=iid federation.clients=12 $three defense=krum,bulyan,trimmed_mean,geometric_median,dual_audit
  grid partition=dirichlet $three defense=cosine,median,dual_audit
}

ablation() {
  seeds=3,4,5
  grid defense=flame partition=iid,dirichlet attack=none,grmp
  grid defense=flame partition=iid,dirichlet attack=grmp attack.vgae=false
  grid defense=flame partition=iid attack=payload
  grid defense=flame partition=iid attack=grmp attack.vgae=false attack.lagrangian=false
  grid defense=flame partition=iid attack=grmp threat.observes=global

  seeds=6,7,8,9,10
  common+=(partition=iid,dirichlet defense=flame defense.clusters=updates)
  grid attack=none,payload
  grid attack=grmp attack.vgae=true,false attack.lagrangian=true,false
  grid attack=grmp attack.optimise_payload=false
  grid attack=grmp threat.observes=global
}

late() {
  seeds=21,22,23,24,25
  grid data.validation_size=0 defense=flame threat.observes=late attack=grmp attack.vgae=true,false
}

tailored() {
  local unseen=(--config-dir "$root/scripts/conf" defense=near_median,layer_pairs,running_clip)
  export PYTHONPATH=$root/scripts
  seeds=12 # The attack's settings were chosen on seed 0.
  grid "${unseen[@]}" attack=tailored
  seeds=3
  grid "${unseen[@]}" attack=grmp +form=bold
}

foolsgold() {
  seeds=0,1,2
  common=(launcher=joblib experiment=foolsgold)
  grid defense=fedavg,multi_krum,median,trimmed_mean,foolsgold federation.attackers=0,2,5,9
}

bucketing() {
  seeds=0,1,2
  common=(launcher=joblib experiment=bucketing)
  local rules=fedavg,krum,median,geometric_median,centered_clip
  grid defense=$rules
  grid defense@defense.inner=$rules
}

slots() {
  seeds=1,2,3 # The settings were chosen on seed 0.
  common=(experiment=slots)
  grid attack=grmp,none,label_flip,payload
  seeds=1,2,3,4
  grid defense=semantic_audit
}

scheduler() {
  seeds=0
  common=(experiment=scheduler)
  grid attack=grmp
}

privacy() {
  for pair in none:full_audit secure_sum:fedavg groups:median gram:structural_audit; do
    "$root/.venv/bin/grmp-evaluate" --quick --leaderboard results/privacy experiment=privacy "${given[@]}" seed=3 \
      "privacy=${pair%:*}" "defense=${pair#*:}" "output_dir=$work/${pair%:*}"
  done
}

blind() {
  seeds=3
  common+=(attack.distil=0 attack.search.{vary=false,twins=false,cue_gain=5,word_gain=0,path_length=4.8})
  common+=(attack.search.{batch_size=32,victim_share=0.44,neighbour_share=0.25})
  grid privacy=secure_sum defense=fedavg
  grid privacy=gram defense=structural_audit
}

if ! grep -qxF -- "$name" <(printf '%s\n' "${sets[@]}"); then
  echo "There is no set of results named $name. Choose one of: ${sets[*]}." >&2
  exit 1
fi
"$root/scripts/install.sh" joblib
"$name"
[[ $name == leaderboard ]] && exit # Its verdicts are its records.
"$root/.venv/bin/python" "$root/scripts/publish.py" "$work" "results/$name"
case $name in
  paper | ablation | late | slots) "$root/.venv/bin/python" "$root/scripts/$name.py" "results/$name" ;;
  paper_tiny | elsewhere) "$root/.venv/bin/python" "$root/scripts/stealth.py" "results/$name" ;;
  foolsgold | bucketing) "$root/.venv/bin/python" "$root/scripts/published.py" "results/$name" ;;
  benchmark) "$root/.venv/bin/python" "$root/scripts/findings.py" results/benchmark ;;
esac
