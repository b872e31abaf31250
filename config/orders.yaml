# The shipped orders. A study uses one by its name: `orders: {similar_0: similar_0}`.
orders:
  # PCGR, Table 6.
  similar_0:
    [rnnlg_tv, tm20_music_nlg, tm20_flight_nlg, tm20_sport_nlg, e2enlg, tm20_restaurant_nlg, rnnlg_hotel,
     rnnlg_laptop, tm19_movie_nlg, rnnlg_restaurant, sgd_events_nlg, tm20_hotel_nlg]
  similar_1:
    [tm20_music_nlg, sgd_events_nlg, e2enlg, rnnlg_restaurant, rnnlg_hotel, tm20_sport_nlg, rnnlg_laptop, rnnlg_tv,
     tm20_restaurant_nlg, tm20_hotel_nlg, tm19_movie_nlg, tm20_flight_nlg]
  similar_2:
    [rnnlg_laptop, sgd_events_nlg, e2enlg, rnnlg_restaurant, tm20_sport_nlg, rnnlg_hotel, tm20_restaurant_nlg,
     rnnlg_tv, tm19_movie_nlg, tm20_flight_nlg, tm20_hotel_nlg, tm20_music_nlg]
  similar_3:
    [tm20_flight_nlg, tm20_sport_nlg, e2enlg, tm20_hotel_nlg, sgd_events_nlg, tm19_movie_nlg, rnnlg_restaurant,
     tm20_restaurant_nlg, rnnlg_tv, rnnlg_hotel, tm20_music_nlg, rnnlg_laptop]
  dissimilar_0:
    [top_split2, WikiSQL, tm20_sport_nlg, dstc8, clinc, e2enlg, banking, atis_slot, rnnlg_laptop, mit_movie_eng, srl,
     sgd_events_nlg]
  dissimilar_1:
    [dstc8, tm20_sport_nlg, banking, top_split2, e2enlg, atis_slot, mit_movie_eng, sgd_events_nlg, clinc,
     rnnlg_laptop, WikiSQL, srl]
  dissimilar_2:
    [atis_slot, banking, sgd_events_nlg, tm20_sport_nlg, e2enlg, WikiSQL, srl, top_split2, clinc, mit_movie_eng,
     rnnlg_laptop, dstc8]
  dissimilar_3:
    [WikiSQL, dstc8, srl, atis_slot, top_split2, e2enlg, tm20_sport_nlg, banking, mit_movie_eng, rnnlg_laptop, clinc,
     sgd_events_nlg]

  # PDR. Each seed has its own shuffle. The paper does not size the warm start: 50 classes is the field's custom.
  cold5: {tasks: 5}
  cold10: {tasks: 10}
  cold20: {tasks: 20}
  warm5: {first: 50, then: 5}
  warm10: {first: 50, then: 10}
  # The one class order of LDC's, APR's and most other code.
  cold5_1993: {tasks: 5, shuffle: 1993}
  cold10_1993: {tasks: 10, shuffle: 1993}
  cold20_1993: {tasks: 20, shuffle: 1993}
  warm5_1993: {first: 50, then: 5, shuffle: 1993}
  warm10_1993: {first: 50, then: 10, shuffle: 1993}

  # Buzzega et al.'s, for MNIST.
  split5: {tasks: 5, shuffle: false}
  permuted20: {permutations: 20}
  rotated20: {rotations: 20}

  # O-LoRA's Standard benchmark. Papers number the long orders differently, so these go by their first task.
  standard_1: [dbpedia, amazon, yahoo, agnews]
  standard_2: [dbpedia, amazon, agnews, yahoo]
  standard_3: [yahoo, amazon, agnews, dbpedia]
  long_yelp: [yelp, amazon, MNLI, CB, COPA, QQP, RTE, IMDB, SST-2, dbpedia, agnews, yahoo, MultiRC, BoolQA, WiC]
  long_mnli: [MNLI, CB, WiC, COPA, QQP, BoolQA, RTE, IMDB, yelp, amazon, SST-2, dbpedia, agnews, MultiRC, yahoo]
  long_multirc: [MultiRC, BoolQA, WiC, MNLI, CB, COPA, QQP, RTE, IMDB, SST-2, dbpedia, agnews, yelp, amazon, yahoo]

  # SAPT's orders of SuperNI.
  superni_1:
    - task1572_samsum_summary
    - task363_sst2_polarity_classification
    - task1290_xsum_summarization
    - task181_outcome_extraction
    - task002_quoref_answer_generation
    - task1510_evalution_relation_extraction
    - task639_multi_woz_user_utterance_generation
    - task1729_personachat_generate_next
    - task073_commonsenseqa_answer_generation
    - task1590_diplomacy_text_generation
    - task748_glucose_reverse_cause_event_detection
    - task511_reddit_tifu_long_text_summarization
    - task591_sciq_answer_generation
    - task1687_sentiment140_classification
    - task875_emotion_classification
  superni_2:
    - task748_glucose_reverse_cause_event_detection
    - task073_commonsenseqa_answer_generation
    - task1590_diplomacy_text_generation
    - task639_multi_woz_user_utterance_generation
    - task1572_samsum_summary
    - task1687_sentiment140_classification
    - task591_sciq_answer_generation
    - task363_sst2_polarity_classification
    - task1510_evalution_relation_extraction
    - task1729_personachat_generate_next
    - task181_outcome_extraction
    - task511_reddit_tifu_long_text_summarization
    - task002_quoref_answer_generation
    - task1290_xsum_summarization
    - task875_emotion_classification
