# The shipped text tasks. Their files are keys of downloads.yaml, and docs/reference/data.md has their sources and licences.
#
# How the PCGR tasks become pairs. Where upstream has no validation split, it comes out of the training data.
#   rnnlg_*         The dialogue act, and the human sentence only.
#   e2enlg          One reference per row. `group_references` gives the official scoring against several.
#   wikipedia, piqa Probes: the sentences that QA-SRL asks about, and PIQA's validation set (Bisk et al., 2020).
#   sgd_events_nlg  ToDCL's acts, from the twelve files known to hold Events dialogues, cut 70/10/20.
#   tm19_*, tm20_*  ToDCL's calls, cut 80/10/10.
#   banking, clinc  The intent, with spaces for underscores, and without out-of-scope queries.
#   top_split2      The outermost intent: the five after the two commonest, which are better balanced. Set `labels` for
#                   others.
#   dstc8, atis_slot, mit_movie_eng  PCLL's slot lists. About 72% of dstc8 have no slot. ATIS is JointBERT's copy.
#   WikiSQL         decaNLP's form, lower-cased, with the punctuation spaced out.
#   srl             The sentence and the question, and the first answer.
#
# The instruction benchmarks keep upstream's training and test files whole, and take their published prompts in place of
# the recipe's. Outside a chat, SuperNI's layout also needs `question: "\nOutput:"`. Upstream's dev files equal its test
# files, so a study that tunes holds up to 256 examples out of training. Of several SuperNI outputs we train on the first
# and score against the best, where SAPT draws one. The order long_multirc is from a second-hand list. The tests have
# not read yahoo's files, dbpedia's training file, or the test files of yelp, IMDB and MultiRC.
tasks:
  demo_intents:
    converter: demo.demo
    metric: exact_match
    options: {task: intents}
    sizes: {train: 500, validation: 100, test: 100}
  demo_slots:
    converter: demo.demo
    metric: joint_goal_accuracy
    options: {task: slots}
    sizes: {train: 500, validation: 100, test: 100}
  demo_reports:
    converter: demo.demo
    metric: bleu
    options: {task: reports}
    sizes: {train: 500, validation: 100, test: 100}
  rnnlg_tv:
    converter: plain.rnnlg
    metric: bleu
    files:
      train: [rnnlg/data/original/tv/train.json]
      validation: [rnnlg/data/original/tv/valid.json]
      test: [rnnlg/data/original/tv/test.json]
  rnnlg_hotel:
    converter: plain.rnnlg
    metric: bleu
    files:
      train: [rnnlg/data/original/hotel/train.json]
      validation: [rnnlg/data/original/hotel/valid.json]
      test: [rnnlg/data/original/hotel/test.json]
  rnnlg_laptop:
    converter: plain.rnnlg
    metric: bleu
    files:
      train: [rnnlg/data/original/laptop/train.json]
      validation: [rnnlg/data/original/laptop/valid.json]
      test: [rnnlg/data/original/laptop/test.json]
  rnnlg_restaurant:
    converter: plain.rnnlg
    metric: bleu
    files:
      train: [rnnlg/data/original/restaurant/train.json]
      validation: [rnnlg/data/original/restaurant/valid.json]
      test: [rnnlg/data/original/restaurant/test.json]
  wikipedia:
    converter: probes.wikipedia_sentences
    metric: perplexity
    files:
      validation: [qasrl/wiki1.dev.qa]
      test: [qasrl/wiki1.test.qa]
  piqa:
    converter: probes.piqa
    metric: choice
    sizes: {test: 1838}
    files:
      test: [piqa/valid.jsonl, piqa/valid-labels.lst]
  e2enlg:
    converter: plain.two_columns
    metric: bleu
    files:
      train: [e2e/trainset.csv]
      validation: [e2e/devset.csv]
      test: [e2e/testset_w_refs.csv]
  sgd_events_nlg:
    converter: dialogues.sgd
    metric: bleu
    options: {service: Events}
    files:
      all:
        - sgd/train/dialogues_004.json
        - sgd/train/dialogues_005.json
        - sgd/train/dialogues_008.json
        - sgd/train/dialogues_009.json
        - sgd/train/dialogues_010.json
        - sgd/train/dialogues_011.json
        - sgd/train/dialogues_012.json
        - sgd/train/dialogues_014.json
        - sgd/train/dialogues_015.json
        - sgd/dev/dialogues_006.json
        - sgd/dev/dialogues_007.json
        - sgd/test/dialogues_002.json
  tm20_flight_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    files:
      all: [taskmaster/TM-2-2020/data/flights.json]
  tm20_hotel_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    files:
      all: [taskmaster/TM-2-2020/data/hotels.json]
  tm20_music_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    files:
      all: [taskmaster/TM-2-2020/data/music.json]
  tm20_restaurant_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    files:
      all: [taskmaster/TM-2-2020/data/restaurant-search.json]
  tm20_sport_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    files:
      all: [taskmaster/TM-2-2020/data/sports.json]
  tm19_movie_nlg:
    converter: dialogues.taskmaster
    metric: bleu
    options: {instruction: movie}
    files:
      all: [taskmaster/TM-1-2019/woz-dialogs.json]
  banking:
    converter: plain.two_columns
    metric: exact_match
    underscores: spaces
    intent_question: &intent_question ", which intent category best describes"
    files:
      train: [polyai/banking_data/train.csv]
      test: [polyai/banking_data/test.csv]
  clinc:
    converter: plain.clinc
    metric: exact_match
    underscores: spaces
    intent_question: *intent_question
    files:
      all: [clinc/data/data_full.json]
  top_split2:
    converter: plain.top
    metric: exact_match
    underscores: spaces
    intent_question: *intent_question
    # The paper's subset is not published. These are the five supported intents after the two commonest.
    labels: [GET_DIRECTIONS, GET_DISTANCE, GET_ESTIMATED_ARRIVAL, GET_ESTIMATED_DEPARTURE, GET_ESTIMATED_DURATION]
    files:
      train: [top/train.tsv]
      validation: [top/eval.tsv]
      test: [top/test.tsv]
  dstc8:
    converter: slots.dstc8
    metric: joint_goal_accuracy
    files:
      train:
        - polyai/span_extraction/dstc8/Buses_1/train_0.json
        - polyai/span_extraction/dstc8/Events_1/train_0.json
        - polyai/span_extraction/dstc8/Homes_1/train_0.json
        - polyai/span_extraction/dstc8/RentalCars_1/train_0.json
      test:
        - polyai/span_extraction/dstc8/Buses_1/test.json
        - polyai/span_extraction/dstc8/Events_1/test.json
        - polyai/span_extraction/dstc8/Homes_1/test.json
        - polyai/span_extraction/dstc8/RentalCars_1/test.json
  atis_slot:
    converter: slots.atis
    metric: joint_goal_accuracy
    files:
      train: [atis/train/seq.in, atis/train/seq.out]
      validation: [atis/dev/seq.in, atis/dev/seq.out]
      test: [atis/test/seq.in, atis/test/seq.out]
  mit_movie_eng:
    converter: slots.mit_movie
    metric: joint_goal_accuracy
    files:
      train: [mit_movie/engtrain.bio]
      test: [mit_movie/engtest.bio]
  WikiSQL:
    converter: questions.wikisql
    has_free_answers: true
    metric: exact_match
    files:
      all: [wikisql/data.tar.bz2]
  srl:
    converter: questions.qasrl
    metric: bleu
    files:
      train: [qasrl/wiki1.train.qa]
      validation: [qasrl/wiki1.dev.qa]
      test: [qasrl/wiki1.test.qa]

  # The Standard and Long Sequence benchmarks, as O-LoRA publishes them.
  dbpedia:
    <<: &o_lora {converter: instructions.o_lora, metric: label_match, is_benchmark: true}
    options: {group: TC, dataset: dbpedia}
    sizes: {test: 7600}
    files:
      train: [o_lora/dbpedia/train.json]
      test: [o_lora/dbpedia/test.json]
      all: [o_lora/dbpedia/labels.json, o_lora/instruction_config.json]
  yahoo:
    <<: *o_lora
    options: {group: TC, dataset: yahoo}
    sizes: {}
    files:
      train: [o_lora/yahoo/train.json]
      test: [o_lora/yahoo/test.json]
      all: [o_lora/yahoo/labels.json, o_lora/instruction_config.json]
  agnews:
    <<: *o_lora
    options: {group: TC, dataset: agnews}
    sizes: {train: 4000, test: 7600}
    files:
      train: [o_lora/agnews/train.json]
      test: [o_lora/agnews/test.json]
      all: [o_lora/agnews/labels.json, o_lora/instruction_config.json]
  amazon:
    <<: *o_lora
    options: {group: SC, dataset: amazon}
    sizes: {train: 5000, test: 7600}
    files:
      train: [o_lora/amazon/train.json]
      test: [o_lora/amazon/test.json]
      all: [o_lora/amazon/labels.json, o_lora/instruction_config.json]
  yelp:
    <<: *o_lora
    options: {group: SC, dataset: yelp}
    sizes: {train: 5000}
    files:
      train: [o_lora/yelp/train.json]
      test: [o_lora/yelp/test.json]
      all: [o_lora/yelp/labels.json, o_lora/instruction_config.json]
  IMDB:
    <<: *o_lora
    options: {group: SC, dataset: IMDB}
    sizes: {train: 2000}
    files:
      train: [o_lora/IMDB/train.json]
      test: [o_lora/IMDB/test.json]
      all: [o_lora/IMDB/labels.json, o_lora/instruction_config.json]
  SST-2:
    <<: *o_lora
    options: {group: SC, dataset: SST-2}
    sizes: {train: 2000, test: 872}
    files:
      train: [o_lora/SST-2/train.json]
      test: [o_lora/SST-2/test.json]
      all: [o_lora/SST-2/labels.json, o_lora/instruction_config.json]
  MNLI:
    <<: *o_lora
    options: {group: NLI, dataset: MNLI}
    sizes: {train: 3000, test: 7600}
    files:
      train: [o_lora/MNLI/train.json]
      test: [o_lora/MNLI/test.json]
      all: [o_lora/MNLI/labels.json, o_lora/instruction_config.json]
  CB:
    <<: *o_lora
    options: {group: NLI, dataset: CB}
    sizes: {train: 250, test: 56}
    files:
      train: [o_lora/CB/train.json]
      test: [o_lora/CB/test.json]
      all: [o_lora/CB/labels.json, o_lora/instruction_config.json]
  RTE:
    <<: *o_lora
    options: {group: NLI, dataset: RTE}
    sizes: {train: 2000, test: 277}
    files:
      train: [o_lora/RTE/train.json]
      test: [o_lora/RTE/test.json]
      all: [o_lora/RTE/labels.json, o_lora/instruction_config.json]
  QQP:
    <<: *o_lora
    options: {group: QQP, dataset: QQP}
    sizes: {train: 2000, test: 7600}
    files:
      train: [o_lora/QQP/train.json]
      test: [o_lora/QQP/test.json]
      all: [o_lora/QQP/labels.json, o_lora/instruction_config.json]
  COPA:
    <<: *o_lora
    options: {group: COPA, dataset: COPA}
    sizes: {train: 400, test: 100}
    files:
      train: [o_lora/COPA/train.json]
      test: [o_lora/COPA/test.json]
      all: [o_lora/COPA/labels.json, o_lora/instruction_config.json]
  BoolQA:
    <<: *o_lora
    options: {group: BoolQA, dataset: BoolQA}
    sizes: {train: 2000, test: 3270}
    files:
      train: [o_lora/BoolQA/train.json]
      test: [o_lora/BoolQA/test.json]
      all: [o_lora/BoolQA/labels.json, o_lora/instruction_config.json]
  MultiRC:
    <<: *o_lora
    options: {group: MultiRC, dataset: MultiRC}
    sizes: {train: 2000}
    files:
      train: [o_lora/MultiRC/train.json]
      test: [o_lora/MultiRC/test.json]
      all: [o_lora/MultiRC/labels.json, o_lora/instruction_config.json]
  WiC:
    <<: *o_lora
    options: {group: WiC, dataset: WiC}
    sizes: {train: 2000, test: 638}
    files:
      train: [o_lora/WiC/train.json]
      test: [o_lora/WiC/test.json]
      all: [o_lora/WiC/labels.json, o_lora/instruction_config.json]

  # SuperNI's 15 tasks, as SAPT publishes them.
  task1572_samsum_summary:
    <<: &super_ni {converter: instructions.super_ni, metric: rouge_l, is_benchmark: true}
    sizes: {train: 160, test: 20}
    files:
      train: [super_ni/task1572_samsum_summary/train.json]
      test: [super_ni/task1572_samsum_summary/test.json]
  task363_sst2_polarity_classification:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task363_sst2_polarity_classification/train.json]
      test: [super_ni/task363_sst2_polarity_classification/test.json]
  task1290_xsum_summarization:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task1290_xsum_summarization/train.json]
      test: [super_ni/task1290_xsum_summarization/test.json]
  task181_outcome_extraction:
    <<: *super_ni
    sizes: {train: 338, test: 43}
    files:
      train: [super_ni/task181_outcome_extraction/train.json]
      test: [super_ni/task181_outcome_extraction/test.json]
  task002_quoref_answer_generation:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task002_quoref_answer_generation/train.json]
      test: [super_ni/task002_quoref_answer_generation/test.json]
  task1510_evalution_relation_extraction:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task1510_evalution_relation_extraction/train.json]
      test: [super_ni/task1510_evalution_relation_extraction/test.json]
  task639_multi_woz_user_utterance_generation:
    <<: *super_ni
    sizes: {train: 142, test: 18}
    files:
      train: [super_ni/task639_multi_woz_user_utterance_generation/train.json]
      test: [super_ni/task639_multi_woz_user_utterance_generation/test.json]
  task1729_personachat_generate_next:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task1729_personachat_generate_next/train.json]
      test: [super_ni/task1729_personachat_generate_next/test.json]
  task073_commonsenseqa_answer_generation:
    <<: *super_ni
    sizes: {train: 975, test: 100}
    files:
      train: [super_ni/task073_commonsenseqa_answer_generation/train.json]
      test: [super_ni/task073_commonsenseqa_answer_generation/test.json]
  task1590_diplomacy_text_generation:
    <<: *super_ni
    sizes: {train: 126, test: 16}
    files:
      train: [super_ni/task1590_diplomacy_text_generation/train.json]
      test: [super_ni/task1590_diplomacy_text_generation/test.json]
  task748_glucose_reverse_cause_event_detection:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task748_glucose_reverse_cause_event_detection/train.json]
      test: [super_ni/task748_glucose_reverse_cause_event_detection/test.json]
  task511_reddit_tifu_long_text_summarization:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task511_reddit_tifu_long_text_summarization/train.json]
      test: [super_ni/task511_reddit_tifu_long_text_summarization/test.json]
  task591_sciq_answer_generation:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task591_sciq_answer_generation/train.json]
      test: [super_ni/task591_sciq_answer_generation/test.json]
  task1687_sentiment140_classification:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task1687_sentiment140_classification/train.json]
      test: [super_ni/task1687_sentiment140_classification/test.json]
  task875_emotion_classification:
    <<: *super_ni
    sizes: {train: 1000, test: 100}
    files:
      train: [super_ni/task875_emotion_classification/train.json]
      test: [super_ni/task875_emotion_classification/test.json]
