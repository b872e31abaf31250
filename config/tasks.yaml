# The shipped text tasks. Their files are keys of downloads.yaml. docs/data.md has sources, licences and recipes.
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
